#pragma once

#include "decide/judge/judge.hpp"

// For the rest of this folder.
namespace ortwise::decide {

/// Builds the candidate in the worker, and holds it against the reference. `verdict` comes with its
/// tolerance.
void run_trial(const Candidate& candidate, Reference& reference, const Options& options,
               const Terms& terms, engine::RemoteEngine& worker, Verdict& verdict);

/// Gives the candidate's providers, on a model of one node, a call that must fail. One that answers
/// it would hand out an earlier caller's result whenever a real call fails, so it is rejected.
/// Leaves `engine` closed. Throws worker::Lost.
void try_failing_call(engine::RemoteEngine& engine, const Candidate& candidate, Verdict& verdict);

[[nodiscard]] inline bool names_inputs(const Options& options) {
  return !options.samples.empty() || !options.shapes.empty();
}

[[nodiscard]] inline double time_given_ms(const Options& options) {
  return std::chrono::duration<double, std::milli>(options.compile_limit + options.run_limit)
      .count();
}

/// Whether the CPU's own noise may excuse an error. For arithmetic of ortwise's own choosing, a
/// tolerance that the caller gives is a ceiling.
[[nodiscard]] inline bool may_widen(const Candidate& candidate, const Options& options) {
  return rule_for(candidate.recipe) == Rule::usual || !options.tolerance;
}

}  // namespace ortwise::decide
