#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/providers/spec.hpp"

namespace ortwise::providers {

/// One of the single values of SessionSettings.
struct SessionOption {
  OptionSpec spec;
  std::optional<OptionValue> (*get)(const OptionSpec& spec, const SessionSettings& settings);
  /// Takes a checked value.
  void (*set)(const OptionSpec& spec, const OptionValue& value, SessionSettings& settings);
};

[[nodiscard]] const std::vector<SessionOption>& session_options();

/// Their names, and those of the collections: the keys of a config file's "session".
[[nodiscard]] std::vector<std::string> session_keys();

/// The row that the size of a fixed dimension is checked against.
[[nodiscard]] OptionSpec dimension_option(const std::string& name);

}  // namespace ortwise::providers
