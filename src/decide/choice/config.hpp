#pragma once

#include <ortwise/options.hpp>

namespace ortwise::decide {

/// The providers, fallback, policy, session settings and recipe that a config file gives.
[[nodiscard]] Options read_config(const std::filesystem::path& file);

/// From a file that holds nothing else.
[[nodiscard]] Recipe read_recipe_file(const std::filesystem::path& file);

/// Null for a blank name or "auto". Errors name `origin`.
[[nodiscard]] std::shared_ptr<const Policy> parse_policy(std::string_view name,
                                                         std::string_view origin);

}  // namespace ortwise::decide
