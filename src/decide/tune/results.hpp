#pragma once

#include <deque>

#include <ortwise/tune.hpp>

#include "decide/tune/worker_lab.hpp"

namespace ortwise::tuning {

/// The untuned choice is the first that the lab is given.
inline constexpr Id untuned_id = 0;

/// The figures, and each candidate that was tried with the reason that it won or lost.
[[nodiscard]] TuneResult results(const std::deque<RacedCandidate>& candidates,
                                 const Confirmed& confirmed, const Workload& workload,
                                 const host::Machine& machine, Objective objective);

}  // namespace ortwise::tuning
