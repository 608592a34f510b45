#pragma once

#include <algorithm>
#include <vector>

namespace ortwise {

/// The value that a `share` of the values lie below, interpolated. There must be at least one.
[[nodiscard]] inline double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double position = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const double above = values.at(std::min(below + 1, values.size() - 1));
  return values[below] + ((position - static_cast<double>(below)) * (above - values[below]));
}

[[nodiscard]] inline double median(std::vector<double> values) {
  return quantile(std::move(values), 0.5);
}

}  // namespace ortwise
