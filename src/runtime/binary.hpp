#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "os/files.hpp"

// What can be told of a shared library without loading it.
namespace ortwise::runtime {

/// Why this process could not load a file that starts with these bytes; unset if it might.
[[nodiscard]] std::optional<std::string> unloadable(std::string_view image);

/// Whether the library defines that symbol. Unset unless it is a 64-bit ELF or PE file.
[[nodiscard]] std::optional<bool> exports(std::string_view image, std::string_view symbol);

}  // namespace ortwise::runtime
