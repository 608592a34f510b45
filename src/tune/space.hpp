#pragma once

#include <string>
#include <vector>

#include <ortwise/tune.hpp>

#include "host/machine.hpp"
#include "session/request.hpp"

namespace ortwise::tuning {

/// Who may compute in reduced precision.
struct Leeway {
  bool all = false;
  /// The untuned choice's provider, if it does so already.
  std::string provider;
};

/// The ways to run a model here, apart from what the request holds fixed.
class Space {
 public:
  /// The references must outlive it.
  Space(const host::Machine& machine, const session::Request& request, const TuneOptions& how,
        Leeway leeway)
      : machine_(machine), request_(request), how_(how), leeway_(std::move(leeway)) {}

  /// One candidate for each runtime, provider, device and variant, with default settings.
  /// Those that can only reduce precision are among them.
  [[nodiscard]] std::vector<Candidate> families() const;

  /// Those that differ from it in one setting, the likeliest gains first.
  [[nodiscard]] std::vector<Candidate> neighbours(const Candidate& candidate) const;

  [[nodiscard]] bool admits(const Candidate& candidate) const;

 private:
  [[nodiscard]] std::vector<std::vector<Provider>> chains() const;
  [[nodiscard]] std::vector<Candidate> with_other_options(const Candidate& candidate) const;
  [[nodiscard]] std::vector<int> thread_counts() const;

  const host::Machine& machine_;
  const session::Request& request_;
  const TuneOptions& how_;
  Leeway leeway_;
};

}  // namespace ortwise::tuning
