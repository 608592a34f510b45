#pragma once

#include <functional>
#include <string_view>

namespace ortwise {

enum class LogLevel { debug, info, warning, error, off };

std::string_view to_string(LogLevel level);

/// Called from any thread, one call at a time. ONNX Runtime's own log arrives here too.
using LogSink = std::function<void(LogLevel, std::string_view)>;

/// An empty sink restores the default one, which writes to stderr.
void set_log_sink(LogSink sink);

/// The default is what ORTWISE_LOG names, else `warning`.
void set_log_level(LogLevel level);

}  // namespace ortwise
