#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <ortwise/tune.hpp>

// The search knows candidates by number and has no clock, so scripted timings can test it.
namespace ortwise::tuning {

using Id = std::size_t;

class Lab {
 public:
  virtual ~Lab() = default;

  /// Makes it ready to be measured, checking its answers the first time. False if it is out.
  virtual bool enter(Id id) = 0;
  /// Its cost in one round, while all others are idle. Unset if it has dropped out.
  virtual std::optional<double> measure(Id id) = 0;
  /// Frees it; it can be entered again.
  virtual void release(Id id) = 0;

  /// Whether another may be entered beside those that are.
  [[nodiscard]] virtual bool has_room() = 0;
  [[nodiscard]] virtual bool has_time() = 0;

  /// The candidates that differ from it in one setting.
  [[nodiscard]] virtual std::vector<Id> neighbours(Id id) = 0;
  /// Tells how it did, against the candidate that the search started from.
  virtual void scored(Id id, const Speedup& speedup) = 0;
};

/// The fastest of them all, which may still be entered. That is `start` unless another is clearly
/// so.
[[nodiscard]] Id race(Lab& lab, Id start, const std::vector<Id>& challengers);

/// Races the `families` against `start`, then improves the best few one setting at a time.
/// Returns the fastest, which may still be entered. That is `start` unless another is clearly so.
[[nodiscard]] Id search(Lab& lab, Id start, const std::vector<Id>& families);

}  // namespace ortwise::tuning
