#include <ortwise/error.hpp>

#include <utility>

namespace ortwise {
namespace {

void append_part(std::string& text, std::string_view title, std::string_view part) {
  if (part.empty()) return;
  text += "\n  ";
  text += title;
  for (const char c : part) {
    text += c;
    if (c == '\n') text.append(title.size() + 2, ' ');
  }
}

std::string full_text(std::string text, std::string_view cause, std::string_view remedy) {
  append_part(text, "cause:  ", cause);
  append_part(text, "remedy: ", remedy);
  return text;
}

}  // namespace

std::string_view to_string(ErrorCode code) {
  switch (code) {
    case ErrorCode::usage: return "usage";
    case ErrorCode::bad_model: return "bad-model";
    case ErrorCode::bad_input: return "bad-input";
    case ErrorCode::bad_config: return "bad-config";
    case ErrorCode::bad_option: return "bad-option";
    case ErrorCode::unknown_provider: return "unknown-provider";
    case ErrorCode::empty_provider_list: return "empty-provider-list";
    case ErrorCode::io: return "io";
    case ErrorCode::no_runtime: return "no-runtime";
    case ErrorCode::wrong_platform: return "wrong-platform";
    case ErrorCode::provider_not_installed: return "provider-not-installed";
    case ErrorCode::provider_failed: return "provider-failed";
    case ErrorCode::run_failed: return "run-failed";
    case ErrorCode::cancelled: return "cancelled";
    case ErrorCode::deadline_exceeded: return "deadline-exceeded";
    case ErrorCode::requirement_unmet: return "requirement-unmet";
  }
  return "unknown";
}

Error::Error(ErrorCode code, std::string message, std::string cause, std::string remedy)
    : std::runtime_error(full_text(message, cause, remedy)),
      code_(code),
      message_(std::move(message)),
      cause_(std::move(cause)),
      remedy_(std::move(remedy)) {}

}  // namespace ortwise
