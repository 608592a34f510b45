#pragma once

#include "worker/message.hpp"

namespace ortwise::trial {

/// The worker's side of RemoteEngine. The jobs share one engine.
[[nodiscard]] worker::Jobs engine_jobs();

}  // namespace ortwise::trial
