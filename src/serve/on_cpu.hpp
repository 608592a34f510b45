#pragma once

#include "serve/supervisor.hpp"

// Calls on the CPU without a recipe, whether it serves the session or stands in for a call. Those
// that its standing wants, and those that fail, are held against the model as written.
namespace ortwise::serve {

/// `lane` is a binding's, or null.
[[nodiscard]] Outputs run_on_cpu(Supervisor& supervisor, const Cpu& cpu, const Inputs& inputs,
                                 const RunOptions& options, engine::Lane* lane = nullptr);

/// For a job, which waits however long the check takes. One that `is_doubted` is checked again.
[[nodiscard]] decide::Answer reference_answer(Supervisor& supervisor, const Cpu& cpu,
                                              const Inputs& inputs, const RunOptions& options,
                                              bool is_doubted = false);

/// Gives the answer if the optimiser is to blame, and otherwise throws the failure.
[[nodiscard]] Outputs after_cpu_failure(Supervisor& supervisor, const Cpu& cpu,
                                        const Error& failure, const Inputs& inputs,
                                        const RunOptions& options);

}  // namespace ortwise::serve
