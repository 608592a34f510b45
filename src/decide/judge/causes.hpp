#pragma once

#include <optional>

#include <ortwise/error.hpp>

#include "decide/judge/trial.hpp"

// Gives a candidate's failure the cause and the remedy that the doctor would.
namespace ortwise::decide {

/// Unset if its device, driver and libraries explain nothing.
[[nodiscard]] std::optional<Error> explained(const Error& error, const Candidate& candidate);

/// The verdict on a lost worker, which a damaged library may have kept from starting.
[[nodiscard]] Verdict verdict_on(const worker::Lost& lost, const Candidate& candidate);

}  // namespace ortwise::decide
