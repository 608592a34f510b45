#include "machine/runtime/binary.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include <fmt/core.h>

#include "support/os/system.hpp"

namespace ortwise::runtime {
namespace {

constexpr std::string_view elf_magic = "\177ELF";

std::string named(const std::map<std::uint64_t, std::string>& names, std::uint64_t machine) {
  return names.contains(machine) ? names.at(machine) : fmt::format("machine type {}", machine);
}

std::string_view this_system() {
  if (os::platform() == "windows") return "Windows";
  return os::platform() == "darwin" || os::platform() == "ios" ? "macOS" : "Linux";
}

bool is_elf64(std::string_view image) {
  return image.starts_with(elf_magic) && number(image, 4, 1) == 2;
}

bool holds_name(std::string_view image, std::uint64_t offset, std::string_view name) {
  return offset < image.size() && image.substr(offset).starts_with(name) &&
         number(image, offset + name.size(), 1) == 0;
}

// Windows' format, PE.
class Dll {
 public:
  explicit Dll(std::string_view image) : image_(image), header_(number(image, 0x3C, 4)) {
    // No loader takes more.
    const std::uint64_t count = std::min<std::uint64_t>(number(image, header_ + 6, 2), 96);
    for (std::uint64_t i = 0; i < count; ++i) {
      const std::uint64_t entry = header_ + 24 + number(image, header_ + 20, 2) + (i * 40);
      sections_.push_back({.address = number(image, entry + 12, 4),
                           .size = number(image, entry + 16, 4),
                           .offset = number(image, entry + 20, 4)});
    }
  }

  [[nodiscard]] bool is_64_bit() const { return number(image_, header_ + 24, 2) == 0x20B; }

  [[nodiscard]] bool is_cut_short() const {
    std::uint64_t end = 0;
    for (const Section& section : sections_) end = std::max(end, section.offset + section.size);
    return end == 0 || end > image_.size();
  }

  [[nodiscard]] bool exports(std::string_view symbol) const {
    const std::uint64_t directory = target_at(header_ + 136);
    const std::uint64_t names = target_at(directory + 32);
    // Exports are numbered in 16 bits.
    const auto count = std::min<std::uint64_t>(number(image_, directory + 24, 4), 1U << 16U);
    for (std::uint64_t i = 0; i < count; ++i) {
      if (holds_name(image_, target_at(names + (4 * i)), symbol)) return true;
    }
    return false;
  }

  [[nodiscard]] std::vector<std::uint64_t> imports(std::size_t most) const {
    constexpr std::uint64_t entry_size = 20;
    const std::uint64_t directories = header_ + (is_64_bit() ? 136 : 120);
    const std::uint64_t table = target_at(directories + 8);
    std::vector<std::uint64_t> names;
    for (auto field = table + 12; number(image_, field, 4) != 0 && names.size() < most;
         field += entry_size) {
      names.push_back(target_at(field));
    }
    return names;
  }

 private:
  struct Section {
    std::uint64_t address, size, offset;
  };

  // Where in the file the address at `field` leads; past its end if nowhere.
  [[nodiscard]] std::uint64_t target_at(std::uint64_t field) const {
    const std::uint64_t address = number(image_, field, 4);
    for (const Section& section : sections_) {
      if (address - section.address < section.size)
        return section.offset + address - section.address;
    }
    return image_.size();
  }

  std::string_view image_;
  std::uint64_t header_;
  std::vector<Section> sections_;
};

}  // namespace

std::uint64_t number(std::string_view image, std::uint64_t offset, std::size_t size) {
  if (offset > image.size() || size > image.size() - offset) return 0;
  std::uint64_t value = 0;
  while (size-- > 0) value = (value << 8U) | static_cast<unsigned char>(image[offset + size]);
  return value;
}

std::optional<Target> target_of(std::string_view image) {
  if (image.starts_with(elf_magic)) {
    return Target{
        "Linux",
        named({{3, "x86"}, {40, "arm"}, {62, "x86_64"}, {183, "aarch64"}, {243, "riscv64"}},
              number(image, 18, 2))};
  }
  if (image.starts_with("MZ")) {
    return Target{"Windows", named({{0x14C, "x86"}, {0x8664, "x86_64"}, {0xAA64, "aarch64"}},
                                   number(image, number(image, 0x3C, 4) + 4, 2))};
  }
  if (image.starts_with("\xCF\xFA\xED\xFE")) {
    return Target{"macOS",
                  named({{0x1000007, "x86_64"}, {0x100000C, "aarch64"}}, number(image, 4, 4))};
  }
  if (image.starts_with("\xCA\xFE\xBA\xBE")) return Target{"macOS", ""};
  return std::nullopt;
}

// The loader maps segments without checking the file's size, and then dies of SIGBUS.
bool is_cut_short(std::string_view image) {
  constexpr std::size_t header_size = 64;
  if (image.starts_with("MZ")) return Dll(image).is_cut_short();
  if (!is_elf64(image)) return false;
  if (image.size() < header_size) return true;
  const std::uint64_t entry_size = number(image, 54, 2);
  for (std::uint64_t i = 0; i < number(image, 56, 2); ++i) {
    const std::uint64_t segment = number(image, 32, 8) + (i * entry_size);
    if (segment + entry_size > image.size()) return true;
    if (number(image, segment + 8, 8) + number(image, segment + 32, 8) > image.size()) return true;
  }
  return false;
}

std::optional<std::string> unloadable(std::string_view image) {
  const auto target = target_of(image);
  if (!target) return "it is not a shared library";
  if (target->system != this_system()) return "it is built for " + target->system;
  if (!target->architecture.empty() && target->architecture != os::architecture()) {
    return fmt::format("it is built for the {} architecture, and this process is {}",
                       target->architecture, os::architecture());
  }
  if (is_cut_short(image)) return "it is truncated";
  return std::nullopt;
}

std::vector<std::uint64_t> dll_imports(std::string_view image, std::size_t most) {
  return Dll(image).imports(most);
}

std::optional<bool> exports(std::string_view image, std::string_view symbol) {
  constexpr std::uint64_t dynamic_symbols = 11;
  constexpr std::uint64_t symbol_size = 24;
  if (image.starts_with("MZ") && Dll(image).is_64_bit()) return Dll(image).exports(symbol);
  if (!is_elf64(image)) return std::nullopt;
  const auto section = [&](std::uint64_t index) {
    return number(image, 40, 8) + (index * number(image, 58, 2));
  };
  for (std::uint64_t i = 0; i < number(image, 60, 2); ++i) {
    if (number(image, section(i) + 4, 4) != dynamic_symbols) continue;
    const std::uint64_t names = number(image, section(number(image, section(i) + 40, 4)) + 24, 8);
    const std::uint64_t first = number(image, section(i) + 24, 8);
    const std::uint64_t end =
        std::min<std::uint64_t>(first + number(image, section(i) + 32, 8), image.size());
    for (std::uint64_t entry = first; entry < end; entry += symbol_size) {
      const std::uint64_t name = names + number(image, entry, 4);
      const bool defined = number(image, entry + 6, 2) != 0;
      if (defined && holds_name(image, name, symbol)) return true;
    }
    return false;
  }
  return std::nullopt;
}

}  // namespace ortwise::runtime
