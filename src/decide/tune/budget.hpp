#pragma once

#include <algorithm>

#include <ortwise/tune.hpp>

namespace ortwise::tuning {

inline constexpr std::chrono::seconds least_default_budget(60);

[[nodiscard]] inline double budget_ms(const TuneOptions& how) {
  return how.budget.value_or(least_default_budget).count() * 1000;
}

/// Enough to measure each layer's error, and to try, race and confirm the kernels. `enter_ms` is
/// what it takes to load the model and warm it up.
[[nodiscard]] inline std::chrono::duration<double> default_budget(double enter_ms, double call_ms) {
  const std::chrono::duration<double, std::milli> needed((16 * enter_ms) + (400 * call_ms));
  return std::clamp<std::chrono::duration<double>>(needed, least_default_budget,
                                                   std::chrono::minutes(10));
}

}  // namespace ortwise::tuning
