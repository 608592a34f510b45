#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "decide/choice/context.hpp"
#include "decide/judge/judge.hpp"
#include "engine/engine.hpp"

namespace ortwise::serve {

/// Counts calls whose comparison came to nothing, and picks ever fewer of them to try again: the
/// first four, then the 8th, the 16th and so on.
class BackOff {
 public:
  [[nodiscard]] bool has_begun() const { return count_ >= free_tries; }
  void count() { ++count_; }
  /// Counts the call unless it is picked.
  [[nodiscard]] bool skips() {
    if (!has_begun() || std::has_single_bit(count_ + 1)) return false;
    count();
    return true;
  }

 private:
  static constexpr std::uint64_t free_tries = 4;
  std::atomic<std::uint64_t> count_ = 0;
};

/// What the calls that are compared with the CPU share.
struct Probation {
  Probation(const model::HeldModel& model, const decide::Context& context)
      : judge(model, context.cpu, context.options, context.cache) {}

  decide::CallJudge judge;
  /// Calls with empty answers, as when a detector finds nothing.
  BackOff empty;
  /// Calls that the CPU could not run, as when memory is short.
  BackOff uncompared;
};

/// Who answers one kind of call: those of one of a plan's hot shapes, or all the others.
struct Route {
  enum class State {
    /// No call has needed it yet.
    unopened,
    /// The supervisor is at work on its first engine, or on the next.
    building,
    serving,
    /// `error` says why. Unless no candidate is left after a `loss`, the next call tries again.
    lost
  };

  State state = State::unopened;
  /// Only while it is serving.
  std::shared_ptr<engine::Engine> engine;
  std::optional<Error> error;
  /// How many candidates have served. News about an earlier one is out of date.
  int turn = 0;
  /// Why the latest has to give way, once it has.
  std::optional<Attempt> loss;

  Candidate candidate;
  /// The identity of its variant when it was chosen.
  std::string variant;
  decide::Verdict verdict;
  /// Null unless calls are still to be compared.
  std::shared_ptr<Probation> probation;
  /// Made-up inputs never end a probation, so each shape of them is compared only once.
  std::set<std::string> rehearsed_shapes;
  /// The engine has failed on these, and the CPU has not.
  std::set<std::string> cpu_shapes;

  Report report;
  /// What has happened while serving, for the report.
  std::vector<std::string> notes;
};

/// All that a call needs to know. A published table never changes: the supervisor publishes a new
/// one, and calls that are under way finish with the old, which keeps its engines alive.
struct Table {
  /// The general route comes first, then those of the plan's hot shapes in their order.
  std::vector<Route> routes;
  /// The reference, while calls are compared with it or sent to it. Else null.
  std::shared_ptr<engine::Engine> cpu;
};

inline constexpr std::size_t general_route = 0;

}  // namespace ortwise::serve
