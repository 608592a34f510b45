#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "model/outline.hpp"

namespace ortwise::model {

/// A FlatBuffers file in which every read is checked. Throws Malformed.
class FlatBuffer {
 public:
  explicit FlatBuffer(std::string_view bytes) : bytes_(bytes), budget_(16 * bytes.size()) {}

  /// Checks that the bytes exist, without reading them.
  void expect(std::uint64_t at, std::uint64_t size) const {
    if (at > bytes_.size() || size > bytes_.size() - at) {
      throw Malformed(Malformed::Kind::truncated, "before a part that it refers to");
    }
  }

  std::string_view slice(std::uint64_t at, std::uint64_t size) {
    expect(at, size);
    // Tables can share children, so a small file could otherwise take exponential time.
    if (size > budget_) {
      throw Malformed(Malformed::Kind::damaged, "its tables refer to each other without end");
    }
    budget_ -= size;
    return bytes_.substr(at, size);
  }

  template <class T>
  T number(std::uint64_t at) {
    const std::string_view little_endian = slice(at, sizeof(T));
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < sizeof(T); ++i) {
      value |= std::uint64_t{static_cast<unsigned char>(little_endian[i])} << (8 * i);
    }
    return static_cast<T>(value);
  }

  std::uint64_t follow(std::uint64_t at) { return at + number<std::uint32_t>(at); }

  std::string_view text(std::uint64_t at) {
    const std::uint64_t size = number<std::uint32_t>(at);
    // A string ends in a zero, which a cut may have taken.
    expect(at + 4, size + 1);
    return slice(at + 4, size);
  }

 private:
  std::string_view bytes_;
  std::uint64_t budget_;
};

/// A table in a FlatBuffer. An absent table or field reads as empty.
class FlatTable {
 public:
  /// A field's place in its table's declaration.
  using Slot = unsigned;

  FlatTable(FlatBuffer& buffer, std::uint64_t at) : buffer_(&buffer), at_(at) {}

  explicit operator bool() const { return at_ != 0; }

  template <class T>
  [[nodiscard]] T number(Slot slot) const {
    const std::uint64_t at = field(slot);
    return at == 0 ? T{} : buffer_->number<T>(at);
  }
  [[nodiscard]] std::string_view text(Slot slot) const {
    const std::uint64_t at = target(slot);
    return at == 0 ? std::string_view() : buffer_->text(at);
  }
  [[nodiscard]] FlatTable table(Slot slot) const { return {*buffer_, target(slot)}; }

  /// Calls `use` with each item of a vector of FlatTable, std::string_view or std::int64_t.
  template <class T, class Use>
  void each(Slot slot, Use use) const {
    const std::uint64_t vector = target(slot);
    if (vector == 0) return;
    constexpr std::uint64_t stride = std::is_same_v<T, std::int64_t> ? 8 : 4;
    const std::uint64_t size = buffer_->number<std::uint32_t>(vector) * stride;
    buffer_->expect(vector + 4, size);
    for (std::uint64_t at = vector + 4; at < vector + 4 + size; at += stride) {
      if constexpr (std::is_same_v<T, FlatTable>) {
        use(FlatTable(*buffer_, buffer_->follow(at)));
      } else if constexpr (std::is_same_v<T, std::string_view>) {
        use(buffer_->text(buffer_->follow(at)));
      } else {
        use(buffer_->number<T>(at));
      }
    }
  }

 private:
  // A table starts with the distance back to its layout: two sizes, then an offset per slot.
  [[nodiscard]] std::uint64_t field(Slot slot) const {
    if (at_ == 0) return 0;
    const auto distance = std::int64_t{buffer_->number<std::int32_t>(at_)};
    const std::uint64_t layout = at_ - static_cast<std::uint64_t>(distance);
    const unsigned entry = 4 + (2 * slot);
    if (entry + 2 > buffer_->number<std::uint16_t>(layout)) return 0;
    const std::uint64_t offset = buffer_->number<std::uint16_t>(layout + entry);
    return offset == 0 ? 0 : at_ + offset;
  }
  [[nodiscard]] std::uint64_t target(Slot slot) const {
    const std::uint64_t at = field(slot);
    return at == 0 ? 0 : buffer_->follow(at);
  }

  FlatBuffer* buffer_;
  std::uint64_t at_;
};

}  // namespace ortwise::model
