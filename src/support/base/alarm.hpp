#pragma once

#include <chrono>
#include <functional>
#include <utility>

namespace ortwise {

/// Calls `action` at a time, unless it is destroyed first. One thread serves all alarms, so the
/// action must be quick, and must not make or destroy one.
class Alarm {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// Throws std::system_error if that thread cannot start.
  Alarm(Time time, std::function<void()> action);
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  /// Waits for the action, if it is running.
  ~Alarm();

 private:
  class Timer;

  Timer& timer_;
  std::pair<Time, const Alarm*> key_;
};

}  // namespace ortwise
