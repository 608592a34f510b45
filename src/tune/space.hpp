#pragma once

#include <string>
#include <vector>

#include <ortwise/tune.hpp>

#include "host/machine.hpp"
#include "session/request.hpp"

namespace ortwise::tuning {

/// The ways to run a model here, apart from what the request holds fixed.
class Space {
 public:
  /// `reduced_precision` admits options that compute in fewer bits. The references must outlive it.
  Space(const host::Machine& machine, const session::Request& request, const TuneOptions& how,
        bool reduced_precision)
      : machine_(machine), request_(request), how_(how), reduced_precision_(reduced_precision) {}

  /// One candidate for each runtime, provider, device and variant, with default settings.
  /// Those that can only reduce precision are among them.
  [[nodiscard]] std::vector<Candidate> families() const;

  /// Those that differ from it in one setting, the likeliest gains first.
  [[nodiscard]] std::vector<Candidate> neighbours(const Candidate& candidate) const;

  [[nodiscard]] bool admits(const Candidate& candidate) const;
  [[nodiscard]] bool admits_reduced_precision() const { return reduced_precision_; }

 private:
  [[nodiscard]] std::vector<std::vector<Provider>> chains() const;
  [[nodiscard]] std::vector<Candidate> with_other_options(const Candidate& candidate) const;
  [[nodiscard]] std::vector<int> thread_counts() const;

  const host::Machine& machine_;
  const session::Request& request_;
  const TuneOptions& how_;
  bool reduced_precision_;
};

}  // namespace ortwise::tuning
