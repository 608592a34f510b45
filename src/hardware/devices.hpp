#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ortwise/host.hpp>

#include "os/files.hpp"

namespace ortwise::hardware {

/// The accelerators present, from files under `root` alone: no driver is called.
/// Unset where those files cannot tell.
[[nodiscard]] std::optional<std::vector<Device>> detect_devices(const os::Path& root = "/");

/// The variables that hide devices or choose drivers, with their values.
[[nodiscard]] std::string visibility();

/// Text that changes when a device, its driver or `visibility()` does, and not at a reboot.
[[nodiscard]] std::string driver_identity(const os::Path& root = "/");

}  // namespace ortwise::hardware
