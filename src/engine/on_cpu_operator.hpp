#pragma once

#include "machine/runtime/runtime.hpp"

namespace ortwise::engine {

/// Adds the operator that the pass 'on-cpu' puts into a model. Throws runtime::Failure.
void register_on_cpu_operator(runtime::Runtime& runtime, OrtSessionOptions* options);

}  // namespace ortwise::engine
