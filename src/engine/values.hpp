#pragma once

#include <ortwise/value.hpp>

#include "machine/runtime/runtime.hpp"

// Between our values and ONNX Runtime's. All throw runtime::Failure.
namespace ortwise::engine {

using OwnedValue = runtime::Owned<OrtValue>;

[[nodiscard]] inline OwnedValue own(const runtime::Runtime& runtime, OrtValue* value) {
  return {value, runtime.api().ReleaseValue};
}

/// Refers to a numeric tensor's elements in place. Null for an absent optional.
[[nodiscard]] OwnedValue to_ort(const runtime::Runtime& runtime, const Value& value);

/// A numeric tensor keeps its elements where they are; its owner is the OrtValue.
[[nodiscard]] Value from_ort(const runtime::Runtime& runtime, OwnedValue value);

struct TensorType {
  DType dtype;
  Shape shape;
};

[[nodiscard]] TensorType type_of(const runtime::Runtime& runtime, const OrtValue* tensor);

/// New handles on the values that are bound as its outputs, in their order.
[[nodiscard]] std::vector<OwnedValue> bound_outputs(const runtime::Runtime& runtime,
                                                    const OrtIoBinding* binding);

[[nodiscard]] OrtAllocator* default_allocator(const runtime::Runtime& runtime);

/// Ordinary memory, as ONNX Runtime describes it.
[[nodiscard]] const OrtMemoryInfo* main_memory(const runtime::Runtime& runtime);

}  // namespace ortwise::engine
