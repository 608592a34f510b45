#pragma once

#include <atomic>
#include <chrono>

#include "decide/judge/call_judge.hpp"
#include "decide/judge/judge.hpp"
#include "support/base/back_off.hpp"

namespace ortwise::serve {

/// Picks the calls to compare after they have returned, so that those comparisons take no more than
/// 2% of the CPU time that the calls themselves do. Each is paid for in advance. Thread-safe.
class Sampler {
 public:
  using Time = std::chrono::nanoseconds;

  /// `load` is a guess at how long the CPU takes to load the model.
  explicit Sampler(Time load) : cost_(load.count()) {}

  /// Counts a call that took that long. If it is picked, no other is until `done`.
  [[nodiscard]] bool picks(Time call) {
    const auto served = served_.fetch_add(call.count(), std::memory_order_relaxed) + call.count();
    // The CPU is seldom less than half as fast as what has replaced it.
    const auto price = spent_ + std::max<Time::rep>(cost_, 2 * call.count());
    return served >= calls_per_check * price && !is_busy_.exchange(true);
  }

  void done(Time cost) {
    cost_ = cost.count();
    spent_ += cost.count();
    is_busy_ = false;
  }

 private:
  // Not 50: a check also slows the calls beside it, by about as much as it takes itself.
  static constexpr int calls_per_check = 100;

  std::atomic<Time::rep> served_ = 0;
  std::atomic<Time::rep> spent_ = 0;
  std::atomic<Time::rep> cost_;
  std::atomic<bool> is_busy_ = false;
};

/// What the calls of one candidate share, to be compared with the CPU for as long as it serves.
struct Watch {
  Watch(const model::HeldModel& model, const Candidate& candidate, const Options& options,
        std::stop_token stop)
      : judge(model, candidate, options, decide::in_this_process(std::move(stop))),
        scope(decide::scope_for(candidate)),
        // A millisecond, and 500 MB a second.
        sampler(Sampler::Time(1'000'000 + (2 * model.opened().info().weight_bytes))) {}

  decide::CallJudge judge;
  const decide::Coverage::Scope scope;
  Sampler sampler;
  /// Calls that show nothing: blank inputs, or empty answers, as when a detector finds nothing.
  BackOff dull;
  /// The bits that the latest blank input was filled with, and how often they have changed.
  std::atomic<std::uint64_t> last_fill = 0;
  std::atomic<int> fills = 0;
  /// Calls that the CPU could not run, as when memory is short.
  BackOff uncompared;
  /// Checks that have outlasted their callers. Meanwhile, only other kinds of call get one.
  std::atomic<int> unattended = 0;

  std::atomic<std::size_t> sampled = 0;
  std::atomic<std::size_t> guarded = 0;
};

}  // namespace ortwise::serve
