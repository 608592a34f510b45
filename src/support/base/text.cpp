#include "support/base/text.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <numeric>
#include <utility>

#include <fmt/core.h>

namespace ortwise {
namespace {

// Swapping two neighbours counts as one edit, since that is the commonest slip.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> two_above(b.size() + 1);
  std::vector<std::size_t> above(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    two_above = std::exchange(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replace});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) -> char32_t {
    const auto high = static_cast<unsigned char>(bytes[big_endian ? at : at + 1]);
    const auto low = static_cast<unsigned char>(bytes[big_endian ? at + 1 : at]);
    return (high * 256U) + low;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t code_point = unit(at);
    const bool is_pair =
        code_point >> 10U == 0x36 && at + 3 < bytes.size() && unit(at + 2) >> 10U == 0x37;
    if (is_pair) {
      at += 2;
      code_point = 0x10000 + ((code_point - 0xD800) << 10U) + (unit(at) & 0x3FFU);
    }
    append_utf8(text, code_point);
  }
  return text;
}

// The bytes of the printable character that `text` starts with; 0 for a control character, and
// for what is not UTF-8.
std::size_t printable_size(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return (first >= 0x20 && first != 0x7F) || first == '\n' ? 1 : 0;
  const auto size = static_cast<std::size_t>(std::min(std::countl_one(first), 4));
  char32_t code_point = first & (0xFFU >> size);
  for (const char next : text.substr(1, size - 1)) {
    code_point = (code_point << 6U) | (static_cast<unsigned char>(next) & 0x3FU);
  }
  if (code_point < 0xA0 || code_point > 0x10FFFF || code_point >> 11U == 0x1B) return 0;
  // Only a well-formed sequence comes out of encoding unchanged.
  std::string encoded;
  append_utf8(encoded, code_point);
  return text.starts_with(encoded) ? encoded.size() : 0;
}

}  // namespace

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    const std::string_view piece = trim(text.substr(start, end - start));
    if (!piece.empty()) pieces.emplace_back(piece);
    start = end + 1;
  }
  return pieces;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != items.data()) text += separator;
    text += item;
  }
  return text;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  text = trim(text);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& choices) {
  const std::string wanted = lower(typed.substr(0, 200));
  std::size_t limit = std::clamp<std::size_t>(wanted.size() / 3, 1, 4) + 1;
  std::string suggestion;
  for (const std::string& choice : choices) {
    const std::size_t distance = edit_distance(wanted, lower(choice));
    if (distance < limit) {
      limit = distance;
      suggestion = fmt::format("did you mean '{}'? ", choice);
    }
  }
  return suggestion;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t size = printable_size(text);
    result += text.substr(0, size);
    if (size == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return result;
}

void append_utf8(std::string& text, char32_t code_point) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  unsigned tail = 3;
  if (code_point < 0x10000) tail = code_point < 0x800 ? 1 : 2;
  text += static_cast<char>((0xFF80U >> tail) | (code_point >> (6 * tail)));
  while (tail-- > 0) text += static_cast<char>(0x80U | ((code_point >> (6 * tail)) & 0x3FU));
}

std::string decode_text(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string(bytes.substr(3));
  if (bytes.starts_with("\xFF\xFE")) return from_utf16(bytes.substr(2), false);
  if (bytes.starts_with("\xFE\xFF")) return from_utf16(bytes.substr(2), true);
  // Without a mark, UTF-16 shows as a zero byte beside the first ASCII character.
  if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
    return from_utf16(bytes, bytes[0] == 0);
  }
  return std::string(bytes);
}

}  // namespace ortwise
