#pragma once

#include "serve/on_cpu.hpp"
#include "serve/supervisor.hpp"

namespace ortwise::serve {

[[nodiscard]] Outputs run_by_table(Supervisor& supervisor, const Inputs& inputs,
                                   const RunOptions& options, engine::Lane* lane);

/// Answers one call. `lane` is a binding's, or null.
///
/// This is the hot path. Once the CPU serves and has been checked, it is a few loads and the
/// engine's own work. Before that, or beside an accelerator, it takes the routing table and reads
/// it. Unless the call is to be checked, it allocates nothing.
inline Outputs run(Supervisor& supervisor, const Inputs& inputs, const RunOptions& options,
                   engine::Lane* lane) {
  const Cpu* cpu = supervisor.settled();
  if (cpu == nullptr || cpu->standing->wants(inputs, options.synthetic)) {
    return run_by_table(supervisor, inputs, options, lane);
  }
  try {
    return cpu->engine->run(inputs, options, lane);
  } catch (const Error& failure) {
    return after_cpu_failure(supervisor, *cpu, failure, inputs, options);
  }
}

}  // namespace ortwise::serve
