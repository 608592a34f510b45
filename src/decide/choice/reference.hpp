#pragma once

#include "decide/choice/request.hpp"

namespace ortwise::decide {

/// The CPU that other providers are compared with, even if the request forbids it to serve.
[[nodiscard]] inline Candidate reference_for(const Request& request, const Host& host) {
  Candidate cpu = complete({}, request, host);
  cpu.settings.entries.erase("session.disable_cpu_ep_fallback");
  cpu.recipe = {};
  return cpu;
}

}  // namespace ortwise::decide
