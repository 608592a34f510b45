#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/os/files.hpp"

// What can be told of a shared library without loading it.
namespace ortwise::runtime {

/// Little-endian. Past the end it gives 0, so that a damaged file needs no other check.
[[nodiscard]] std::uint64_t number(std::string_view image, std::uint64_t offset, std::size_t size);

struct Target {
  /// "Linux", "Windows" or "macOS".
  std::string system;
  /// Empty for a file that holds several.
  std::string architecture;

  friend bool operator==(const Target&, const Target&) = default;
};

/// What it was built for; unset if it is no binary.
[[nodiscard]] std::optional<Target> target_of(std::string_view image);

/// Whether an ELF or PE file ends before its segments do.
[[nodiscard]] bool is_cut_short(std::string_view image);

/// Why this process could not load a file that starts with these bytes; unset if it might.
[[nodiscard]] std::optional<std::string> unloadable(std::string_view image);

/// Where a PE file holds the names of the libraries that it imports, up to `most` of them.
[[nodiscard]] std::vector<std::uint64_t> dll_imports(std::string_view image, std::size_t most);

/// Whether the library defines that symbol. Unset unless it is a 64-bit ELF or PE file.
[[nodiscard]] std::optional<bool> exports(std::string_view image, std::string_view symbol);

}  // namespace ortwise::runtime
