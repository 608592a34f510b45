#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The kernel's text formats. Any file may be garbled, so nothing here throws.
namespace ortwise::hardware {

/// The value on the first "key: value" line with that key; empty if there is none.
[[nodiscard]] std::string field(std::string_view text, std::string_view key, char separator = ':');

/// Set only if the whole of the trimmed text is such a number. Hex may begin with "0x".
[[nodiscard]] std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 10);

/// {0, 1, 2, 8} for "0-2,8", sorted; empty if the text is not such a list.
[[nodiscard]] std::vector<int> parse_cpu_list(std::string_view text);

}  // namespace ortwise::hardware
