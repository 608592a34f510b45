#pragma once

#include <optional>
#include <stop_token>

#include <ortwise/error.hpp>
#include <ortwise/options.hpp>

#include "module.hpp"

namespace ortwise::python {

class Watch;

/// Null on all but Python's main thread, the only one that Ctrl-C concerns. Needs the GIL.
[[nodiscard]] Watch* watch_of_this_thread();

/// While it lives, Ctrl-C signals `token()`, as does the caller's own token. It makes no system
/// call: a thread that looks every few hundredths of a second does the work.
class WatchedCall {
 public:
  WatchedCall(Watch& watch, const std::stop_token& callers);
  WatchedCall(const WatchedCall&) = delete;
  WatchedCall& operator=(const WatchedCall&) = delete;
  ~WatchedCall();

  [[nodiscard]] std::stop_token token() const;

 private:
  struct PassOn {
    Watch* watch;
    void operator()() const;
  };

  Watch& watch_;
  std::optional<std::stop_callback<PassOn>> link_;
};

/// Runs Python's handler if Ctrl-C has been heard, and throws what it raises.
void handle_interrupt();

/// Calls `run(options)` without the GIL. Ctrl-C stops it and runs Python's handler; if that raises
/// nothing, `run` is called again, as Python does with system calls.
template <class Run>
auto interruptibly(RunOptions options, Run run) {
  Watch* watch = watch_of_this_thread();
  if (watch == nullptr) {
    const WithoutGil released;
    return run(options);
  }
  const std::stop_token callers = std::move(options.stop);
  while (true) {
    handle_interrupt();
    try {
      const WithoutGil released;
      const WatchedCall call(*watch, callers);
      options.stop = call.token();
      return run(options);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled || callers.stop_requested()) throw;
    }
  }
}

}  // namespace ortwise::python
