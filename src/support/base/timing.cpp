#include "support/base/timing.hpp"

#include <exception>
#include <thread>

#include "support/base/stopwatch.hpp"

namespace ortwise {

std::vector<double> time_calls(const std::function<void()>& call, int callers, double ms) {
  // Enough for any percentile, and few enough not to show in the peak memory.
  constexpr std::size_t most_calls = 20000;
  std::vector<std::vector<double>> times(static_cast<std::size_t>(callers));
  std::vector<std::exception_ptr> failures(times.size());
  const Stopwatch total;
  const auto keep_calling = [&](std::size_t caller) {
    try {
      auto& own = times[caller];
      while (own.empty() || (total.ms() < ms && own.size() < most_calls)) {
        const Stopwatch watch;
        call();
        own.push_back(watch.ms());
      }
    } catch (...) {
      failures[caller] = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> others;
    for (std::size_t i = 1; i < times.size(); ++i) others.emplace_back(keep_calling, i);
    keep_calling(0);
  }
  std::vector<double> all;
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (failures[i]) std::rethrow_exception(failures[i]);
    all.insert(all.end(), times[i].begin(), times[i].end());
  }
  return all;
}

}  // namespace ortwise
