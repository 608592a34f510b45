#include "machine/diagnose/loader_cache.hpp"

#include "machine/diagnose/image.hpp"
#include "machine/runtime/binary.hpp"

namespace ortwise::diagnose {

LoaderCache read_loader_cache(std::string_view bytes) {
  using runtime::number;
  constexpr std::uint64_t header_size = 48;
  constexpr std::uint64_t entry_size = 24;
  // Before glibc 2.32, a table in an older format came first.
  if (bytes.starts_with("ld.so-1.7.0")) {
    const std::uint64_t skipped = (16 + (12 * number(bytes, 12, 4)) + 7) / 8 * 8;
    if (skipped > bytes.size()) return {};
    bytes.remove_prefix(static_cast<std::size_t>(skipped));
  }
  if (!bytes.starts_with("glibc-ld.so.cache1.1")) return {};

  LoaderCache cache;
  // Entries share their text, so a small file could otherwise fill the memory.
  std::uint64_t room = 4 * std::uint64_t{bytes.size()};
  for (std::uint64_t i = 0; i < number(bytes, 20, 4); ++i) {
    const std::uint64_t entry = header_size + (i * entry_size);
    if (entry + entry_size > bytes.size()) break;
    std::string name = text_at(bytes, number(bytes, entry + 4, 4));
    std::string file = text_at(bytes, number(bytes, entry + 8, 4));
    if (name.empty() || file.empty() || name.size() + file.size() > room) break;
    room -= name.size() + file.size();
    cache.emplace(std::move(name), std::move(file));
  }
  return cache;
}

}  // namespace ortwise::diagnose
