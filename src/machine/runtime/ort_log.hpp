#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "machine/runtime/api.hpp"

namespace ortwise::runtime {

/// Hands one line of ONNX Runtime's log to this thread's ErrorCapture, or else to our sink.
void ORT_API_CALL forward_log(void* context, OrtLoggingLevel severity, const char* category,
                              const char* id, const char* location, const char* message);

/// ONNX Runtime's level that matches ours now.
[[nodiscard]] OrtLoggingLevel ort_log_level();

/// Collects the errors that ONNX Runtime logs on this thread. The real cause of a provider that
/// cannot start is often there and not in the status.
class ErrorCapture {
 public:
  ErrorCapture();
  ErrorCapture(const ErrorCapture&) = delete;
  ErrorCapture& operator=(const ErrorCapture&) = delete;
  ~ErrorCapture();

  std::vector<std::string> errors;

 private:
  ErrorCapture* outer_;
};

/// Without the source locations and C++ signatures that ONNX Runtime puts in front.
[[nodiscard]] std::string plain_message(std::string_view message);

}  // namespace ortwise::runtime
