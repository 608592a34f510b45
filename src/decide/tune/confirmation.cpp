#include "decide/tune/confirmation.hpp"

#include <algorithm>
#include <functional>

#include "decide/tune/statistics.hpp"
#include "support/base/statistics.hpp"

namespace ortwise::tuning {
namespace {

constexpr std::size_t fewest_to_settle = 10;

using Side = std::function<Reading(const Round&, std::size_t load)>;

std::vector<double> totals(const std::vector<Round>& rounds, const std::vector<double>& weights,
                           const Side& side, double Reading::* figure) {
  std::vector<double> list;
  for (const Round& round : rounds) {
    double& total = list.emplace_back(0);
    for (std::size_t load = 0; load < weights.size(); ++load) {
      total += weights[load] * (side(round, load).*figure);
    }
  }
  return list;
}

std::vector<double> gains(const std::vector<Round>& rounds, const std::vector<double>& weights,
                          const Side& before, const Side& after) {
  std::vector<double> ratios = totals(rounds, weights, before, &Reading::cost);
  std::ranges::transform(ratios, totals(rounds, weights, after, &Reading::cost), ratios.begin(),
                         std::divides());
  return ratios;
}

}  // namespace

Confirmed confirm(Id untuned, Lineup winners, const std::vector<double>& weights,
                  const std::vector<Round>& rounds) {
  const Side untuned_side = [](const Round& round, std::size_t i) { return round.untuned[i]; };
  const Side general_side = [&](const Round& round, std::size_t i) {
    return (winners.general == untuned ? round.untuned : round.general)[i];
  };
  const Side whole_lineup = [&](const Round& round, std::size_t i) {
    return winners.hot[i] ? round.hot[i] : general_side(round, i);
  };
  Confirmed result{.settled = rounds.size() >= fewest_to_settle};
  const auto holds = [&](const std::vector<double>& ratios) {
    result.settled = result.settled && is_settled(ratios);
    return clears_noise(ratios);
  };
  if (!holds(gains(rounds, weights, untuned_side, general_side))) winners.general = untuned;
  for (std::size_t load = 0; load < weights.size(); ++load) {
    std::vector<double> only(weights.size());
    only[load] = 1;
    if (!holds(gains(rounds, only, general_side, whole_lineup))) winners.hot[load].reset();
    result.speedup_by_load.push_back(summarise(gains(rounds, only, untuned_side, whole_lineup)));
    result.untuned_ms_by_load.push_back(median(totals(rounds, only, untuned_side, &Reading::ms)));
  }
  const auto typical = [&](const Side& side) {
    return Reading{median(totals(rounds, weights, side, &Reading::cost)),
                   median(totals(rounds, weights, side, &Reading::ms))};
  };
  result.speedup = summarise(gains(rounds, weights, untuned_side, whole_lineup));
  result.general_speedup = summarise(gains(rounds, weights, untuned_side, general_side));
  result.untuned = typical(untuned_side);
  result.best = typical(whole_lineup);
  result.lineup = std::move(winners);
  return result;
}

}  // namespace ortwise::tuning
