#pragma once

#include <map>
#include <optional>
#include <string>

#include <ortwise/tensor.hpp>

#include "support/base/json.hpp"

// Readers of an object's members. An absent or null member is unset, and one of another type is
// bad_config, naming `origin`.
namespace ortwise::decide {

[[nodiscard]] std::optional<std::string> text_field(const Json& object, const char* key,
                                                    std::string_view origin);
[[nodiscard]] std::optional<bool> flag_field(const Json& object, const char* key,
                                             std::string_view origin);
[[nodiscard]] std::optional<double> number_field(const Json& object, const char* key, double least,
                                                 double most, std::string_view origin);
/// From 1 to `most`.
[[nodiscard]] std::optional<std::int64_t> count_field(const Json& object, const char* key,
                                                      std::int64_t most, std::string_view origin);
/// Empty if unset.
[[nodiscard]] Json list_field(const Json& object, const char* key, std::string_view origin);

/// From the like of {"pixels": [1, 3, 224, 224]}, or null.
[[nodiscard]] std::map<std::string, Shape> read_shapes(const Json& json, std::string_view origin);

}  // namespace ortwise::decide
