#pragma once

#include <vector>

#include <ortwise/tune.hpp>

namespace ortwise::tuning {

/// The fewest paired rounds whose range is a 95% interval.
inline constexpr std::size_t rounds_for_interval = 6;

/// The median of per-round ratios, with an interval that assumes nothing of their distribution:
/// timing noise has long tails. Below `rounds_for_interval` the interval is their whole range.
[[nodiscard]] Speedup summarise(std::vector<double> ratios);

/// Whether a gain is large and steady enough to be more than noise.
[[nodiscard]] bool clears_noise(const std::vector<double>& ratios);

/// Whether the interval is narrow beside the gain, or too low to hold one.
[[nodiscard]] bool is_settled(const std::vector<double>& ratios);

}  // namespace ortwise::tuning
