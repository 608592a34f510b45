#include "machine/diagnose/image.hpp"
#include "machine/runtime/binary.hpp"
#include "support/base/text.hpp"

namespace ortwise::diagnose {

std::optional<Image> read_pe(std::string_view bytes) {
  constexpr std::uint64_t signature = 0x4550;
  const std::uint64_t header = runtime::number(bytes, 0x3C, 4);
  if (!bytes.starts_with("MZ") || runtime::number(bytes, header, 4) != signature) return {};
  Image image;
  for (const std::uint64_t offset : runtime::dll_imports(bytes, most_entries)) {
    // On Windows, a path cannot be made of bytes that are not UTF-8.
    std::string name = printable(text_at(bytes, offset));
    if (!name.empty()) image.needed.push_back(std::move(name));
  }
  return image;
}

}  // namespace ortwise::diagnose
