#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ortwise {

[[nodiscard]] std::string lower(std::string_view text);
[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] bool contains(std::string_view text, std::string_view part);
[[nodiscard]] bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words);

/// The trimmed pieces between separators, without the empty ones.
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);
[[nodiscard]] std::string join(const std::vector<std::string>& items,
                               std::string_view separator = ", ");

/// Appends `item` unless it is empty or there already.
void add_once(std::vector<std::string>& items, const std::string& item);

/// Set only if the whole of the trimmed text is such a number.
[[nodiscard]] std::optional<std::int64_t> parse_integer(std::string_view text);

/// "did you mean 'x'? " for the choice that `typed` is a likely slip for, else empty.
[[nodiscard]] std::string did_you_mean(std::string_view typed,
                                       const std::vector<std::string>& choices);

/// Escapes control characters other than newline, so that a file's text cannot drive a terminal.
[[nodiscard]] std::string printable(std::string_view text);

/// Removes one character from the front of UTF-8, or else one byte, and then is unset.
[[nodiscard]] std::optional<char32_t> take_character(std::string_view& text);

/// A text file's bytes as UTF-8, without a byte-order mark. Valid UTF-16 that has one is converted.
[[nodiscard]] std::string decode_text(std::string_view bytes);

}  // namespace ortwise
