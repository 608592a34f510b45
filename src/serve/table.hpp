#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "decide/choice/context.hpp"
#include "decide/judge/judge.hpp"
#include "engine/engine.hpp"
#include "serve/watch.hpp"

namespace ortwise::serve {

/// The CPU without a recipe. Both are null, or neither is.
struct Cpu {
  std::shared_ptr<engine::Engine> engine;
  decide::Standing* standing = nullptr;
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
  /// The call that it got wrong, on which the next candidates are judged too.
  std::optional<Inputs> witness;

  Candidate candidate;
  /// The identity of its variant when it was chosen.
  std::string variant;
  decide::Verdict verdict;
  /// Null unless it is the CPU without a recipe.
  decide::Standing* standing = nullptr;
  /// Null if it is, and if its calls cannot be compared with the CPU's.
  std::shared_ptr<Watch> watch;
  /// Has the kinds of the calls that were compared and did not count, too, such as made-up ones.
  decide::Coverage rehearsed;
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
  Cpu cpu;
};

inline constexpr std::size_t general_route = 0;

}  // namespace ortwise::serve
