#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a shared library asks of the loader. The bytes may be anything: nothing here throws, and
// what a damaged file does not hold is left out.
namespace ortwise::diagnose {

struct Image {
  std::string soname;
  /// In the loader's order. Libraries that a DLL loads with a delay are left out.
  std::vector<std::string> needed;
  /// The symbol versions that it cannot do without, by library.
  std::map<std::string, std::vector<std::string>> needed_versions;
  std::vector<std::string> defined_versions;
  std::optional<std::string> rpath;
  std::optional<std::string> runpath;
  bool executable_stack = false;
};

/// Unset unless it is a little-endian ELF file, of 32 or 64 bits.
[[nodiscard]] std::optional<Image> read_elf(std::string_view bytes);
/// Unset unless it is a PE file.
[[nodiscard]] std::optional<Image> read_pe(std::string_view bytes);

/// The text that ends in a zero at `offset`; empty if it does not end soon.
[[nodiscard]] inline std::string text_at(std::string_view bytes, std::uint64_t offset) {
  constexpr std::size_t longest = 16384;
  if (offset >= bytes.size()) return {};
  const std::string_view rest = bytes.substr(static_cast<std::size_t>(offset), longest);
  const auto end = rest.find('\0');
  return end == std::string_view::npos ? "" : std::string(rest.substr(0, end));
}

/// Bounds the time and memory that a table with a false count or a loop can cost.
inline constexpr std::uint64_t most_entries = 1024;

}  // namespace ortwise::diagnose
