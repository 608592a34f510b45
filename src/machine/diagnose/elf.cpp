#include <algorithm>

#include "machine/diagnose/image.hpp"
#include "machine/runtime/binary.hpp"

// Reads through the program headers, as the loader does. Sections may have been stripped.
namespace ortwise::diagnose {
namespace {

constexpr std::uint64_t nowhere = std::uint64_t{1} << 62U;

enum SegmentType : std::uint32_t { loadable = 1, dynamic = 2, gnu_stack = 0x6474E551 };

enum Tag : std::uint32_t {
  needed = 1,
  strings = 5,
  soname = 14,
  rpath = 15,
  runpath = 29,
  version_definitions = 0x6FFFFFFC,
  version_needs = 0x6FFFFFFE,
};

struct Segment {
  std::uint64_t type, flags, offset, address, size;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes), word_(at(4, 1) == 2 ? 8 : 4) {
    read_segments();
    read_tags();
  }

  Image image() const {
    Image image{.soname = text_of(soname).value_or(""),
                .rpath = text_of(rpath),
                .runpath = text_of(runpath),
                .executable_stack = has_executable_stack()};
    for (const auto& [tag, value] : tags_) {
      if (tag == needed && !text(value).empty()) image.needed.push_back(text(value));
    }
    read_version_needs(image);
    read_version_definitions(image);
    return image;
  }

 private:
  std::uint64_t at(std::uint64_t offset, std::size_t size) const {
    return runtime::number(bytes_, offset, size);
  }

  void read_segments() {
    const bool wide = word_ == 8;
    const std::uint64_t first = at(wide ? 32 : 28, word_);
    const std::uint64_t size = at(wide ? 54 : 42, 2);
    for (std::uint64_t i = 0; i < std::min(at(wide ? 56 : 44, 2), most_entries); ++i) {
      const std::uint64_t entry = first + (i * size);
      segments_.push_back({at(entry, 4), at(entry + (wide ? 4 : 24), 4), at(entry + word_, word_),
                           at(entry + (2 * word_), word_), at(entry + (4 * word_), word_)});
    }
  }

  void read_tags() {
    const auto table = std::ranges::find(segments_, dynamic, &Segment::type);
    if (table == segments_.end()) return;
    for (std::uint64_t i = 0; i < std::min(table->size / (2 * word_), most_entries); ++i) {
      const std::uint64_t entry = table->offset + (i * 2 * word_);
      if (at(entry, word_) == 0) break;
      tags_.emplace_back(at(entry, word_), at(entry + word_, word_));
    }
    strings_ = offset_of(strings);
  }

  std::optional<std::uint64_t> value_of(Tag wanted) const {
    for (const auto& [tag, value] : tags_) {
      if (tag == wanted) return value;
    }
    return std::nullopt;
  }

  // Tags hold addresses in memory.
  std::uint64_t offset_of(Tag tag) const {
    const auto address = value_of(tag);
    for (const Segment& segment : segments_) {
      if (address && segment.type == loadable && *address - segment.address < segment.size) {
        return segment.offset + (*address - segment.address);
      }
    }
    return nowhere;
  }

  std::string text(std::uint64_t index) const { return text_at(bytes_, strings_ + index); }

  std::optional<std::string> text_of(Tag tag) const {
    const auto index = value_of(tag);
    return index ? std::optional(text(*index)) : std::nullopt;
  }

  bool has_executable_stack() const {
    const auto stack = std::ranges::find(segments_, gnu_stack, &Segment::type);
    if (stack != segments_.end()) return (stack->flags & 1U) != 0;
    // On x86, saying nothing asks for one.
    return runtime::target_of(bytes_)->architecture.starts_with("x86");
  }

  // Each entry of these lists gives the distance to the next, or 0.
  std::uint64_t next(std::uint64_t entry, std::uint64_t field) const {
    const std::uint64_t step = at(entry + field, 4);
    return step == 0 ? nowhere : entry + step;
  }

  void read_version_needs(Image& image) const {
    constexpr std::uint64_t weak = 2;
    std::uint64_t left = most_entries;
    for (auto file = offset_of(version_needs); file < bytes_.size() && left > 0;
         file = next(file, 12)) {
      --left;
      auto& versions = image.needed_versions[text(at(file + 4, 4))];
      for (auto item = next(file, 8); item < bytes_.size() && left > 0; item = next(item, 12)) {
        --left;
        if ((at(item + 4, 2) & weak) == 0) versions.push_back(text(at(item + 8, 4)));
      }
    }
  }

  void read_version_definitions(Image& image) const {
    auto& versions = image.defined_versions;
    for (auto entry = offset_of(version_definitions);
         entry < bytes_.size() && versions.size() < most_entries; entry = next(entry, 16)) {
      versions.push_back(text(at(next(entry, 12), 4)));
    }
  }

  std::string_view bytes_;
  std::size_t word_;
  std::vector<Segment> segments_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> tags_;
  std::uint64_t strings_ = nowhere;
};

}  // namespace

std::optional<Image> read_elf(std::string_view bytes) {
  constexpr std::size_t smallest_header = 52;
  if (bytes.size() < smallest_header || !bytes.starts_with("\177ELF")) return std::nullopt;
  const bool little_endian = bytes[5] == 1;
  if ((bytes[4] != 1 && bytes[4] != 2) || !little_endian) return std::nullopt;
  return Reader(bytes).image();
}

}  // namespace ortwise::diagnose
