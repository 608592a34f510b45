#include "support/base/log.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "support/base/fork.hpp"
#include "support/base/text.hpp"

namespace ortwise {
namespace {

void write_to_stderr(LogLevel level, std::string_view message) {
  const std::string line = "ortwise: " + std::string(to_string(level)) + ": " + printable(message);
  static_cast<void>(std::fputs((line + '\n').c_str(), stderr));
}

struct Logger {
  Logger() {
    const char* variable = std::getenv("ORTWISE_LOG");
    const std::string_view text = trim(variable != nullptr ? variable : "");
    if (const auto named = parse_log_level(text)) {
      level = *named;
    } else if (!text.empty()) {
      complaint = "ORTWISE_LOG=" + std::string(text) +
                  " is ignored; use debug, info, warning, error or off";
    }
  }

  std::atomic<LogLevel> level = LogLevel::warning;
  // Recursive, because a sink may call back into the library.
  std::recursive_mutex mutex;
  LogSink sink = write_to_stderr;
  std::set<std::string, std::less<>> said;
  std::string complaint;
};

// Never destroyed: ONNX Runtime may log while the process exits.
Logger& logger() {
  static auto* const instance = new Logger;
  return *instance;
}

}  // namespace

std::string_view to_string(LogLevel level) {
  switch (level) {
    case LogLevel::debug: return "debug";
    case LogLevel::info: return "info";
    case LogLevel::warning: return "warning";
    case LogLevel::error: return "error";
    case LogLevel::off: break;
  }
  return "off";
}

std::optional<LogLevel> parse_log_level(std::string_view text) {
  const std::string name = lower(text);
  if (name == "warn") return LogLevel::warning;
  for (const auto level :
       {LogLevel::debug, LogLevel::info, LogLevel::warning, LogLevel::error, LogLevel::off}) {
    if (name == to_string(level)) return level;
  }
  return std::nullopt;
}

void set_log_sink(LogSink sink) {
  const ForkFence fence;
  const std::scoped_lock lock(logger().mutex);
  logger().sink = sink ? std::move(sink) : write_to_stderr;
}

void set_log_level(LogLevel level) { logger().level = level; }

bool log_enabled(LogLevel level) { return level >= logger().level; }

void log(LogLevel level, std::string_view message) noexcept {
  try {
    const ForkFence fence;
    Logger& state = logger();
    const std::scoped_lock lock(state.mutex);
    if (!state.complaint.empty()) state.sink(LogLevel::warning, std::exchange(state.complaint, {}));
    if (log_enabled(level)) state.sink(level, message);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the caller may be ONNX Runtime's C code.
  }
}

void log_once(LogLevel level, std::string_view key, std::string_view message) {
  const ForkFence fence;
  const std::scoped_lock lock(logger().mutex);
  if (log_enabled(level) && logger().said.emplace(key).second) log(level, message);
}

}  // namespace ortwise
