#pragma once

#include <optional>
#include <string_view>

#include <ortwise/log.hpp>

namespace ortwise {

[[nodiscard]] bool log_enabled(LogLevel level);
[[nodiscard]] std::optional<LogLevel> parse_log_level(std::string_view text);

void log(LogLevel level, std::string_view message) noexcept;

/// Logs the first time that this process gives `key`.
void log_once(LogLevel level, std::string_view key, std::string_view message);

}  // namespace ortwise
