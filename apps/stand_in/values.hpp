#pragma once

#include <optional>

#include "api/session/program_memory.hpp"
#include "engine/values.hpp"

// Between the program's values and ours. All throw runtime::Failure.
namespace ortwise::stand_in {

/// Unset for main memory, which pinned memory is too.
[[nodiscard]] std::optional<session::DevicePlace> device_of(const OrtMemoryInfo* memory);
[[nodiscard]] std::optional<session::DevicePlace> device_of(const OrtValue* value);

/// Of a value in main memory. A numeric tensor's elements stay the program's.
[[nodiscard]] Value view_of(const OrtValue* value);

/// For the program to keep, even beyond its session. `value` is in main memory.
[[nodiscard]] engine::OwnedValue hand_over(const Value& value, const ValueInfo& declared);

}  // namespace ortwise::stand_in
