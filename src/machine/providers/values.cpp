#include "machine/providers/values.hpp"

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/base/text.hpp"

namespace ortwise::providers {
namespace {

std::string shown(const OptionValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  return quote(std::get<std::string>(value));
}

std::optional<std::string> proper_text(const OptionSpec& option, const std::string& text) {
  if (option.type == OptionType::choice) {
    const std::string wanted = lower(trim(text));
    for (const auto& [ours, theirs] : option.choices) {
      if (wanted == lower(ours) || wanted == lower(theirs)) return ours;
    }
    return std::nullopt;
  }
  // ONNX Runtime takes C strings, and refuses empty ones.
  if (option.type != OptionType::text || text.empty() || text.find('\0') != std::string::npos) {
    return std::nullopt;
  }
  return option.normalize != nullptr ? option.normalize(text) : text;
}

std::vector<std::string> choice_names(const OptionSpec& option) {
  std::vector<std::string> names;
  names.reserve(option.choices.size());
  for (const auto& choice : option.choices) names.push_back(choice.first);
  return names;
}

}  // namespace

std::string from(std::string_view origin) {
  return origin.empty() ? "" : fmt::format(" from {}", origin);
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 80;
  return fmt::format("'{}{}'", printable(text.substr(0, longest)),
                     text.size() > longest ? "..." : "");
}

void refuse(Source source, std::string cause, std::string remedy) {
  throw Error(ErrorCode::bad_option,
              fmt::format("cannot use the {} options{}", source.owner, from(source.origin)),
              std::move(cause), std::move(remedy));
}

void refuse_value(Source source, const OptionSpec& option, std::string_view found) {
  const std::string expected = accepted_values(option);
  const std::string_view unquoted =
      found.starts_with('\'') ? found.substr(1, found.size() - 2) : found;
  refuse(source, fmt::format("{} should be {}, and is {}", quote(option.name), expected, found),
         fmt::format("{}set {} to {}", did_you_mean(unquoted, choice_names(option)),
                     quote(option.name), expected));
}

std::string accepted_values(const OptionSpec& option) {
  switch (option.type) {
    case OptionType::boolean: return "true or false";
    case OptionType::integer:
      if (option.maximum == std::numeric_limits<std::int64_t>::max()) {
        return fmt::format("a whole number from {}", option.minimum);
      }
      return fmt::format("a whole number from {} to {}", option.minimum, option.maximum);
    case OptionType::choice: return "one of " + join(choice_names(option));
    case OptionType::text: break;
  }
  return option.grammar.empty() ? "text that is not empty" : option.grammar;
}

OptionValue checked_value(const OptionSpec& option, const OptionValue& value, Source source) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    if (auto proper = proper_text(option, *text)) return *std::move(proper);
  } else if (const auto* number = std::get_if<std::int64_t>(&value)) {
    const bool in_range = *number >= option.minimum && *number <= option.maximum;
    if (option.type == OptionType::integer && in_range) return value;
  } else if (option.type == OptionType::boolean) {
    return value;
  }
  refuse_value(source, option, shown(value));
}

OptionValue parse_value(const OptionSpec& option, std::string_view text, Source source) {
  const std::string word = lower(trim(text));
  if (option.type == OptionType::boolean) {
    if (word == "1" || word == "true") return true;
    if (word == "0" || word == "false") return false;
  }
  if (option.type == OptionType::integer) {
    if (const auto number = parse_integer(word)) return checked_value(option, *number, source);
    // ONNX Runtime writes "no limit" as SIZE_MAX.
    const bool is_limit =
        option.omit_zero && option.maximum == std::numeric_limits<std::int64_t>::max();
    if (is_limit && word == std::to_string(std::numeric_limits<std::uint64_t>::max())) return 0;
  }
  return checked_value(option, std::string(text), source);
}

const OptionSpec& option_of(const ProviderSpec& spec, std::string_view name,
                            std::string_view origin) {
  const std::string wanted = lower(name);
  std::vector<std::string> names;
  for (const OptionSpec& option : spec.options) {
    if (option.name == wanted ||
        (lower(option.ort_key) == wanted && option.shorthand_for.empty())) {
      return option;
    }
    names.push_back(option.name);
  }
  const std::string known = names.empty() ? "it has none" : "the options are " + join(names);
  refuse({spec.token, origin}, fmt::format("{} is not an option of {}", quote(name), spec.token),
         fmt::format("{}{}; ONNX Runtime's other keys go under 'raw'", did_you_mean(name, names),
                     known));
}

std::string ort_text(const ProviderSpec& spec, const OptionSpec& option, const OptionValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) {
    if (*flag && !option.shorthand_for.empty()) return option.shorthand_for;
    if (spec.booleans_as_words) return shown(value);
    return *flag ? "1" : "0";
  }
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return shown(value);
  for (const auto& [ours, theirs] : option.choices) {
    if (ours == *text) return theirs;
  }
  return *text;
}

}  // namespace ortwise::providers
