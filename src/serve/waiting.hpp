#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>

#include "engine/interrupt.hpp"

// A check runs as a job, on copies of the call's tensors, so that its caller is free to stop
// waiting. The check then ends in the background.
namespace ortwise::serve {

using Clock = std::chrono::steady_clock;

/// Until when a call waits for its check: 2 s, or half of the time to its deadline.
[[nodiscard]] inline Clock::time_point end_of_patience(const RunOptions& call) {
  const Clock::time_point now = Clock::now();
  const Clock::duration longest = std::chrono::seconds(2);
  return now + (call.deadline ? std::min(longest, (*call.deadline - now) / 2) : longest);
}

/// False if it has not by then. Throws if the call is cancelled, or its deadline passes first.
template <class Future>
[[nodiscard]] bool arrives(const Future& result, const RunOptions& call, Clock::time_point limit) {
  constexpr auto step = std::chrono::milliseconds(10);
  while (result.wait_until(std::min(limit, Clock::now() + step)) != std::future_status::ready) {
    if (Clock::now() >= limit) return false;
    engine::expect_wanted(call);
  }
  return true;
}

/// Counts a check for as long as it outlasts its caller.
class Unattended {
 public:
  Unattended() = default;
  Unattended(const Unattended&) = delete;
  Unattended& operator=(const Unattended&) = delete;
  ~Unattended() {
    if (count_ != nullptr) --*count_;
  }

  /// `count` must outlive this.
  void begin(std::atomic<int>& count) { ++*(count_ = &count); }

 private:
  std::atomic<int>* count_ = nullptr;
};

}  // namespace ortwise::serve
