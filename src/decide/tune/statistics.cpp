#include "decide/tune/statistics.hpp"

#include <algorithm>
#include <cmath>

#include "support/base/statistics.hpp"

namespace ortwise::tuning {
namespace {

// Two processes with the same settings differ steadily by up to this, through memory layout.
constexpr double smallest_real_gain = 1.03;

// How many values at each end lie outside the median's interval: the sign test, inverted.
std::size_t outside_interval(std::size_t count) {
  const auto n = static_cast<double>(count);
  double term = std::pow(0.5, n);
  double tail = term;
  std::size_t outside = 0;
  while (true) {
    const auto k = static_cast<double>(outside);
    term *= (n - k) / (k + 1);
    tail += term;
    if (tail > 0.025) return outside;
    ++outside;
  }
}

}  // namespace

Speedup summarise(std::vector<double> ratios) {
  std::ranges::sort(ratios);
  const std::size_t outside = outside_interval(ratios.size());
  return {median(ratios), ratios.at(outside), ratios.at(ratios.size() - 1 - outside)};
}

bool clears_noise(const std::vector<double>& ratios) {
  if (ratios.size() < rounds_for_interval) return false;
  const Speedup gain = summarise(ratios);
  return gain.low > 1.01 && gain.value > smallest_real_gain;
}

bool is_settled(const std::vector<double>& ratios) {
  const Speedup gain = summarise(ratios);
  return gain.high < smallest_real_gain ||
         gain.high - gain.low < std::max(0.02, (gain.low - 1) / 4);
}

}  // namespace ortwise::tuning
