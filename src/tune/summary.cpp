#include "tune/summary.hpp"

#include <fmt/core.h>

namespace ortwise::tuning {

std::string ms_text(std::optional<double> ms) {
  if (!ms) return "-";
  return *ms < 100 ? fmt::format("{:.3g}", *ms) : fmt::format("{:.0f}", *ms);
}

std::string error_text(std::optional<double> error) {
  return error ? fmt::format("{:.2g}", *error) : "-";
}

std::string speedup_text(const std::optional<Speedup>& speedup) {
  return speedup ? fmt::format("{:.2f}x", speedup->value) : "-";
}

std::string headline(const TuneResult& result) {
  const bool memory = result.objective == Objective::memory;
  const auto cost = [&](double ms, std::uint64_t bytes) {
    return memory ? fmt::format("{} MiB", bytes >> 20U) : ms_text(ms) + " ms";
  };
  const std::string before = cost(result.baseline_ms, result.baseline_bytes);
  if (result.speedup.value == 1) {
    return fmt::format("nothing clearly beats the untuned choice, at {}", before);
  }
  return fmt::format("{} {} (95% interval {:.2f} to {:.2f}): from {} to {}",
                     speedup_text(result.speedup), memory ? "smaller" : "faster",
                     result.speedup.low, result.speedup.high, before,
                     cost(result.best_ms, result.best_bytes));
}

}  // namespace ortwise::tuning
