#include "support/base/text.hpp"

#include <utf8.h>

#include <algorithm>
#include <charconv>
#include <cstring>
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

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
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

void add_once(std::vector<std::string>& items, const std::string& item) {
  if (!item.empty() && std::ranges::count(items, item) == 0) items.push_back(item);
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
  // A slip leaves something of the word, so a single letter has none.
  std::size_t limit = wanted.size() < 2 ? 1 : std::clamp<std::size_t>(wanted.size() / 3, 1, 4) + 1;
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
    const std::string_view before = text;
    const char32_t character = take_character(text).value_or(0);
    const std::string_view bytes = before.substr(0, before.size() - text.size());
    if (character == '\n' || (character >= 0x20 && character < 0x7F) || character >= 0xA0) {
      result += bytes;
      continue;
    }
    for (const char byte : bytes)
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return result;
}

std::optional<char32_t> take_character(std::string_view& text) {
  const std::string_view longest = text.substr(0, 4);
  auto end = longest.begin();
  std::optional<char32_t> character;
  if (utf8::find_invalid(end, longest.end()) != end) character = utf8::next(end, longest.end());
  text.remove_prefix(character ? static_cast<std::size_t>(end - longest.begin()) : 1);
  return character;
}

std::string decode_text(std::string_view bytes) {
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  if (!is_big_endian && !bytes.starts_with("\xFF\xFE")) {
    return std::string(bytes.substr(utf8::starts_with_bom(bytes) ? 3 : 0));
  }
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), units.size() * 2);
  if (is_big_endian)
    std::ranges::transform(units, units.begin(),
                           [](char16_t unit) { return __builtin_bswap16(unit); });
  try {
    return utf8::utf16to8(std::u16string_view(units).substr(1));
  } catch (const utf8::exception&) {
    return std::string(bytes);
  }
}

}  // namespace ortwise
