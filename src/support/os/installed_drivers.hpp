#pragma once

#include <set>
#include <string>
#include <utility>

namespace ortwise::os {

/// The device's name and the version of each vendor's GPU or NPU driver in Windows' registry. No
/// driver is loaded for it. Empty on other systems, where files tell.
[[nodiscard]] std::set<std::pair<std::string, std::string>> installed_drivers();

}  // namespace ortwise::os
