#pragma once

#include <ortwise/options.hpp>

namespace ortwise::session {

/// The providers, fallback, policy and session settings that a config file gives.
[[nodiscard]] Options read_config(const std::filesystem::path& file);

/// Null for a blank name or "auto". Errors name `origin`.
[[nodiscard]] std::shared_ptr<const Policy> parse_policy(std::string_view name,
                                                         std::string_view origin);

}  // namespace ortwise::session
