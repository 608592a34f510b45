#pragma once

#include <string>
#include <string_view>

#include "machine/providers/spec.hpp"

// Checks one value against its row of an option table.
namespace ortwise::providers {

/// Whose option it is, such as "cuda" or "session", and the flag, variable or file that gave it.
struct Source {
  std::string_view owner;
  std::string_view origin;
};

/// " from ORIGIN", or nothing.
[[nodiscard]] std::string from(std::string_view origin);
/// In quotes, cut short if long.
[[nodiscard]] std::string quote(std::string_view text);

/// These throw bad_option.
[[noreturn]] void refuse(Source source, std::string cause, std::string remedy);
[[noreturn]] void refuse_value(Source source, const OptionSpec& option, std::string_view found);

/// What the option takes, such as "true or false".
[[nodiscard]] std::string accepted_values(const OptionSpec& option);

/// The value in our spelling. It must have the option's type.
[[nodiscard]] OptionValue checked_value(const OptionSpec& option, const OptionValue& value,
                                        Source source);
/// The same for a value that is written as text.
[[nodiscard]] OptionValue parse_value(const OptionSpec& option, std::string_view text,
                                      Source source);

/// By our name or ONNX Runtime's key. Throws bad_option.
[[nodiscard]] const OptionSpec& option_of(const ProviderSpec& spec, std::string_view name,
                                          std::string_view origin);
/// A checked value as ONNX Runtime spells it.
[[nodiscard]] std::string ort_text(const ProviderSpec& spec, const OptionSpec& option,
                                   const OptionValue& value);

}  // namespace ortwise::providers
