#pragma once

#include <cstdint>

struct OrtApiBase;
struct OrtSessionOptions;
struct OrtStatus;

// What the front calls in the core.
extern "C" {

using OrtwiseEntry = const OrtApiBase* (*)();
/// One of the runtime's OrtSessionOptionsAppendExecutionProvider_* exports. None takes more.
using OrtwiseAppend = OrtStatus* (*)(OrtSessionOptions*, std::uintptr_t);

/// `own` is the OrtGetApiBase of the program's runtime. Without it, ortwise looks for one.
const OrtApiBase* ortwise_stand_in_base(OrtwiseEntry own);

/// `name` is the end of the export's. `own` is null if the runtime has none such.
OrtStatus* ortwise_stand_in_append(const char* name, OrtwiseAppend own, OrtSessionOptions* options,
                                   std::uintptr_t argument);
}
