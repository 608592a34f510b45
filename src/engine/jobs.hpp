#pragma once

#include <ortwise/candidate.hpp>
#include <ortwise/model.hpp>

#include "support/worker/message.hpp"

namespace ortwise::engine {

/// The worker's side of RemoteEngine. The jobs share one engine.
[[nodiscard]] worker::Jobs engine_jobs();

/// What `RemoteEngine::call_with` added to a request.
[[nodiscard]] Model unpack_model(const worker::Message& request);
[[nodiscard]] Candidate unpack_candidate(const worker::Message& request);

}  // namespace ortwise::engine
