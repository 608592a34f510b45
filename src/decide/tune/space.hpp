#pragma once

#include <string>
#include <vector>

#include <ortwise/tune.hpp>

#include "decide/choice/request.hpp"
#include "machine/host/machine.hpp"

namespace ortwise::tuning {

/// Who may compute in reduced precision.
struct MayReduce {
  bool all = false;
  /// The untuned choice's provider, if it does so already.
  std::string provider;
  /// Whether a recipe may. It is then held to the usual tolerance.
  bool recipes = true;
};

/// What the space knows of the model.
struct ModelFacts {
  ModelInfo info;
  /// The exact passes that change it. Empty if the request holds the recipe fixed.
  Recipe exact_passes;
};

/// The ways to run a model here, apart from what the request holds fixed.
class Space {
 public:
  /// The references must outlive it.
  Space(const host::Machine& machine, const decide::Request& request, const TuneOptions& how,
        MayReduce may_reduce, ModelFacts model = {})
      : machine_(machine),
        request_(request),
        how_(how),
        may_reduce_(std::move(may_reduce)),
        model_(std::move(model)) {}

  /// One candidate for each runtime, provider, device and variant, with default settings.
  /// Those that can only reduce precision are among them.
  [[nodiscard]] std::vector<Candidate> families() const;

  /// Those that differ from it in one setting, the likeliest gains first.
  [[nodiscard]] std::vector<Candidate> neighbours(const Candidate& candidate) const;

  /// With all the exact passes that its providers can take, beside its other ones.
  [[nodiscard]] Candidate with_exact_passes(Candidate candidate) const;
  /// Each with one exact pass dropped or added.
  [[nodiscard]] std::vector<Candidate> with_other_passes(const Candidate& candidate) const;

  [[nodiscard]] bool admits(const Candidate& candidate) const;

 private:
  [[nodiscard]] std::vector<std::vector<Provider>> chains() const;
  [[nodiscard]] std::vector<Candidate> with_other_options(const Candidate& candidate) const;
  [[nodiscard]] std::vector<Candidate> with_other_entries(const Candidate& candidate) const;
  [[nodiscard]] std::vector<int> thread_counts() const;

  const host::Machine& machine_;
  const decide::Request& request_;
  const TuneOptions& how_;
  MayReduce may_reduce_;
  ModelFacts model_;
};

}  // namespace ortwise::tuning
