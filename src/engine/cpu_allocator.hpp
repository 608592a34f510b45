#pragma once

#include <ortwise/candidate.hpp>

#include "machine/runtime/runtime.hpp"

namespace ortwise::engine {

/// Without an arena, each call takes its tensors from the system anew and pays a page fault for
/// every 4 KiB. This asks for huge pages instead, and still keeps nothing between calls.
void choose_cpu_allocator(runtime::Runtime& runtime, OrtSessionOptions* options,
                          const SessionSettings& settings);

}  // namespace ortwise::engine
