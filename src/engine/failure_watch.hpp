#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <set>

#include <ortwise/error.hpp>
#include <ortwise/value.hpp>

namespace ortwise::engine {

/// The call is not at fault: it should be made again, on a new engine.
struct Spoilt : Error {
  Spoilt()
      : Error(ErrorCode::run_failed, "the session cannot answer",
              "an earlier call failed, which leaves this provider unsound",
              "open the model again") {}
};

/// Runs the calls of a session that a failed call leaves unsound. No result leaves here that was
/// computed after a failure. Thread-safe.
///
/// A failure is known only some time after it has done its harm. So either a call runs alone, or it
/// waits for those that overlapped it, and its result is dropped if one of them failed.
class FailureWatch {
 public:
  /// Throws what `call` throws, or Spoilt.
  Outputs run(const std::function<Outputs()>& call, bool alone);
  /// For a call to say, before it throws, that it failed in the provider.
  void note_failure() { ++failures_; }
  [[nodiscard]] bool any() const { return failures_ > 0; }

 private:
  std::atomic<std::uint64_t> failures_ = 0;

  std::mutex mutex_;
  std::condition_variable call_ended_;
  std::uint64_t next_ticket_ = 0;
  std::set<std::uint64_t> running_;
  int waiting_to_be_alone_ = 0;
};

}  // namespace ortwise::engine
