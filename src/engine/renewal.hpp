#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <set>

#include <ortwise/value.hpp>

namespace ortwise::engine {

/// Runs the calls of a session that a failed call leaves unsound. No result leaves here that was
/// computed after a failure and before the session was built anew. Thread-safe.
///
/// A failure is known only some time after it has done its harm. So either calls run one at a time,
/// or each waits for those that overlapped it, and runs again, alone, if one of them failed.
class Renewal {
 public:
  using Call = std::function<Outputs()>;

  /// `renew` is called while no call runs. If it throws, so does that call, and the next one tries
  /// again.
  Renewal(std::function<void()> renew, bool calls_overlap)
      : renew_(std::move(renew)), calls_overlap_(calls_overlap) {}

  Outputs run(const Call& call);
  /// For a call to say, before it throws, that it failed in the provider.
  void note_failure() { ++failures_; }

 private:
  /// Unset if the call has to run alone.
  std::optional<Outputs> run_beside_others(const Call& call);

  std::function<void()> renew_;
  bool calls_overlap_;
  std::atomic<std::uint64_t> failures_ = 0;

  std::mutex mutex_;
  std::condition_variable call_ended_;
  /// The session is sound while this equals `failures_`.
  std::uint64_t failures_mended_ = 0;
  std::uint64_t next_ticket_ = 0;
  std::set<std::uint64_t> running_;
  int waiting_to_be_alone_ = 0;
};

}  // namespace ortwise::engine
