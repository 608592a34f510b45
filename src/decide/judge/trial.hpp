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

/// For an accelerator that has passed on the samples: adds its guards, or rejects it. The worker
/// comes with the candidate loaded, and the tuner's is left so.
void probe_edges(const Candidate& candidate, Reference& reference, const Options& options,
                 const Terms& terms, engine::RemoteEngine& worker, Verdict& verdict);

/// `ratios` are the candidate's times over the CPU's so far. On a busy machine a few rounds can
/// make an equal seem slower, and the verdict is stored, so a near loser gets more than `rounds`.
[[nodiscard]] bool needs_another_round(const std::vector<double>& ratios, std::size_t rounds);

[[nodiscard]] inline bool names_inputs(const Options& options) {
  return !options.samples.empty() || !options.shapes.empty();
}

[[nodiscard]] inline double time_given_ms(const Options& options) {
  return std::chrono::duration<double, std::milli>(options.compile_limit + options.run_limit)
      .count();
}

}  // namespace ortwise::decide
