#pragma once

#include <optional>
#include <vector>

#include <ortwise/tune.hpp>

#include "decide/tune/search.hpp"

namespace ortwise::tuning {

/// Which candidate serves what.
struct Lineup {
  Id general = 0;
  /// By load; unset where the general one serves.
  std::vector<std::optional<Id>> hot;

  [[nodiscard]] Id for_load(std::size_t load) const { return hot[load].value_or(general); }
};

struct Reading {
  /// By the objective: milliseconds or bytes.
  double cost = 0;
  double ms = 0;
};

/// One fresh round: a reading by load for each side. `hot` is used only where the lineup has one.
struct Round {
  std::vector<Reading> untuned;
  std::vector<Reading> general;
  std::vector<Reading> hot;
};

struct Confirmed {
  Lineup lineup;
  Speedup speedup;
  Reading untuned;
  Reading best;
  std::vector<double> untuned_ms_by_load;
  /// Of the general engine over the whole workload, and of what serves each load on that load.
  Speedup general_speedup;
  std::vector<Speedup> speedup_by_load;
  /// Whether more rounds could hardly change the outcome.
  bool settled = false;
};

/// Keeps those of the search's winners whose gain clears the noise in `rounds`, of which there is
/// at least one. The search saw many candidates, so its own figures flatter the winners.
[[nodiscard]] Confirmed confirm(Id untuned, Lineup winners, const std::vector<double>& weights,
                                const std::vector<Round>& rounds);

}  // namespace ortwise::tuning
