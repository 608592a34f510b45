#pragma once

#include <ortwise/host.hpp>

#include "support/base/json.hpp"

namespace ortwise::host {

/// The host file that `read_host` reads back whole.
[[nodiscard]] Json host_json(const Host& host);
[[nodiscard]] Json device_json(const Device& device);

}  // namespace ortwise::host
