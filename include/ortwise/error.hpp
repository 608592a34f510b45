#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace ortwise {

enum class ErrorCode {
  // The caller can mend these.
  usage,
  bad_model,
  bad_input,
  bad_config,
  bad_option,
  unknown_provider,
  empty_provider_list,
  io,
  // Nothing on this machine can do what was asked.
  no_runtime,
  wrong_platform,
  provider_not_installed,
  provider_failed,
  run_failed,
  // The caller stopped the run.
  cancelled,
  deadline_exceeded,
  // The answer is no.
  requirement_unmet,
};

/// The code as JSON spells it, such as "bad-model".
std::string_view to_string(ErrorCode code);

/// Every failure that ortwise reports. `what()` holds the message, cause and remedy together.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, std::string message, std::string cause, std::string remedy);

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }
  [[nodiscard]] const std::string& message() const noexcept { return message_; }
  [[nodiscard]] const std::string& cause() const noexcept { return cause_; }
  [[nodiscard]] const std::string& remedy() const noexcept { return remedy_; }

 private:
  ErrorCode code_;
  std::string message_;
  std::string cause_;
  std::string remedy_;
};

}  // namespace ortwise
