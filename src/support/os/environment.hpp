#pragma once

#include <string>
#include <vector>

namespace ortwise::os {

/// The names of this process's environment variables.
[[nodiscard]] std::vector<std::string> variable_names();

}  // namespace ortwise::os
