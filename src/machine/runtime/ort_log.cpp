#include "machine/runtime/ort_log.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/base/log.hpp"
#include "support/base/text.hpp"

namespace ortwise::runtime {
namespace {

constexpr std::array source_extensions{".cc", ".cpp", ".c", ".cu", ".mm", ".h", ".hpp", ".cuh"};

thread_local ErrorCapture* current_capture = nullptr;

// The length of "/src/a.cc:12 void f(int) const [with T = int] " at the start of `text`, else 0.
std::size_t location_length(std::string_view text) {
  const std::string_view word = text.substr(0, text.find(' '));
  const auto colon = word.rfind(':');
  if (colon == std::string_view::npos || !parse_integer(word.substr(colon + 1))) return 0;
  // A tensor's name may look much the same: "block.conv:0".
  const auto is_extension = [&](const char* end) { return word.substr(0, colon).ends_with(end); };
  if (std::ranges::none_of(source_extensions, is_extension)) return 0;
  std::size_t at = word.size() + 1;
  if (!contains(word, "/")) return std::min(text.find(' ', at), text.size() - 1) + 1;
  int depth = 0;
  for (bool closed = false; at < text.size(); ++at) {
    if (text[at] == '(') ++depth;
    if (text[at] == ')') closed = --depth == 0;
    if (closed && depth == 0 && text[at] == ' ') break;
  }
  if (at >= text.size()) return word.size();
  if (text.substr(at).starts_with(" const ")) at += 6;
  if (text.substr(at).starts_with(" [with ")) at = text.find("] ", at) + 1;
  return at == 0 ? word.size() : at + 1;
}

}  // namespace

ErrorCapture::ErrorCapture() : outer_(std::exchange(current_capture, this)) {}

ErrorCapture::~ErrorCapture() { current_capture = outer_; }

std::string plain_message(std::string_view message) {
  constexpr std::string_view tag = "[ONNXRuntimeError] : ";
  std::string plain;
  while (!message.empty()) {
    if (message.starts_with(tag)) {
      // "[ONNXRuntimeError] : 1 : FAIL : "
      for (int field = 0; field < 3 && contains(message, " : "); ++field) {
        message.remove_prefix(message.find(" : ") + 3);
      }
    } else if (const std::size_t length = location_length(message)) {
      message.remove_prefix(length);
    } else {
      const std::size_t word = std::min(message.find_first_of(" \n"), message.size() - 1) + 1;
      plain += message.substr(0, word);
      message.remove_prefix(word);
    }
  }
  return join(split(plain, '\n'), " ");
}

OrtLoggingLevel ort_log_level() {
  return log_enabled(LogLevel::debug) ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_WARNING;
}

void ORT_API_CALL forward_log(void* /*context*/, OrtLoggingLevel severity, const char* /*category*/,
                              const char* /*id*/, const char* /*location*/, const char* message) {
  // Its warnings are advice to the model's author, and its errors come back in a status too.
  LogLevel level = severity >= ORT_LOGGING_LEVEL_WARNING ? LogLevel::info : LogLevel::debug;
  if (severity == ORT_LOGGING_LEVEL_FATAL) level = LogLevel::error;
  if (severity >= ORT_LOGGING_LEVEL_ERROR && current_capture != nullptr) {
    current_capture->errors.push_back(plain_message(message));
  }
  if (log_enabled(level)) log(level, "onnxruntime: " + plain_message(message));
}

}  // namespace ortwise::runtime
