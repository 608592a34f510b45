#pragma once

#include "decide/judge/verdict.hpp"
#include "engine/remote.hpp"

namespace ortwise::decide {

/// Gives the candidate's providers, on a model of one node, a call that must fail. One that answers
/// it would hand out an earlier caller's result whenever a real call fails, so it is rejected.
/// Leaves `engine` closed. Throws worker::Lost.
void try_failing_call(engine::RemoteEngine& engine, const Candidate& candidate, Verdict& verdict);

}  // namespace ortwise::decide
