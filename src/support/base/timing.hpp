#pragma once

#include <functional>
#include <vector>

namespace ortwise {

/// Has `callers` threads make the call again and again for about `ms`, each at least once.
/// Returns every call's time in milliseconds, or throws what a call threw.
[[nodiscard]] std::vector<double> time_calls(const std::function<void()>& call, int callers,
                                             double ms);

}  // namespace ortwise
