#pragma once

#include <optional>

namespace ortwise::os {

/// The physical cores that this process may run on. Unset on Linux, where sysfs tells.
[[nodiscard]] std::optional<int> allowed_cores();

}  // namespace ortwise::os
