#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "os/files.hpp"

// The kernel's files. Any of them may be absent, denied or garbled, so nothing here throws.
namespace ortwise::hardware {

/// The file's trimmed text; empty if it cannot be read.
[[nodiscard]] std::string read_text(const os::Path& file);

[[nodiscard]] bool is_present(const os::Path& path);

/// The names in a folder, sorted; empty if it cannot be read.
[[nodiscard]] std::vector<std::string> names_in(const os::Path& folder);

/// The value on the first "key: value" line with that key; empty if there is none.
[[nodiscard]] std::string field(std::string_view text, std::string_view key);

/// {0, 1, 2, 8} for "0-2,8", sorted; empty if the text is not such a list.
[[nodiscard]] std::vector<int> parse_cpu_list(std::string_view text);

}  // namespace ortwise::hardware
