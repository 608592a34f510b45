#pragma once

#include <string>
#include <vector>

#include "support/os/api_windows.hpp"

namespace ortwise::os {

struct Launch {
  Path program;
  std::vector<std::string> arguments;
  /// Its stdin; null gives it an empty one.
  HANDLE input = nullptr;
  /// Its stdout and stderr.
  HANDLE output = nullptr;
  /// If set, it inherits this too, and gets "`channel_flag`NUMBER" as its last argument.
  HANDLE channel = nullptr;
  /// If set, it starts inside this job, and away from our console and its Ctrl-C.
  HANDLE job = nullptr;
};

inline constexpr const char* channel_flag = "--channel=";

/// Returns the process, which has inherited no handle but those named. Throws io.
[[nodiscard]] Handle spawn(const Launch& launch);

[[noreturn]] void cannot_start(const Path& program, DWORD error = ::GetLastError());

/// One argument as CommandLineToArgvW and the C library will read it back.
[[nodiscard]] std::string quote_argument(std::string_view word);

}  // namespace ortwise::os
