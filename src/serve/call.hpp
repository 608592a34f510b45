#pragma once

#include "serve/supervisor.hpp"

namespace ortwise::serve {

[[nodiscard]] Outputs run_by_table(Supervisor& supervisor, const Inputs& inputs,
                                   const RunOptions& options, engine::Lane* lane);

/// Answers one call. `lane` is a binding's, or null.
///
/// This is the hot path. Once the reference serves, it is one load and the engine's own work.
/// Before that, or beside an accelerator, it takes the routing table and reads it. It allocates
/// nothing, and decides nothing that outlasts the call.
inline Outputs run(Supervisor& supervisor, const Inputs& inputs, const RunOptions& options,
                   engine::Lane* lane) {
  if (engine::Engine* engine = supervisor.settled()) return engine->run(inputs, options, lane);
  return run_by_table(supervisor, inputs, options, lane);
}

}  // namespace ortwise::serve
