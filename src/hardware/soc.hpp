#pragma once

#include <vector>

#include <ortwise/host.hpp>

#include "os/files.hpp"

namespace ortwise::hardware {

/// The known accelerators that are built into a system on a chip, and so are not on PCI.
[[nodiscard]] std::vector<Device> soc_accelerators(const os::Path& root);

}  // namespace ortwise::hardware
