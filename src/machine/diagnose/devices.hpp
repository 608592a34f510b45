#pragma once

#include <string>
#include <vector>

#include <ortwise/finding.hpp>
#include <ortwise/host.hpp>

#include "machine/hardware/root.hpp"

namespace ortwise::diagnose {

/// The providers that would drive it with its maker's driver, the best first.
[[nodiscard]] std::vector<std::string> native_providers(Device device, const Host& host);

/// What stands in the way of those devices that are not usable: one warning for each kind of
/// obstacle, with a line of evidence for each device.
[[nodiscard]] std::vector<Finding> device_findings(const std::vector<Device>& devices,
                                                   const hardware::Root& root);

/// "NVIDIA L4 at 0000:17:00.0"
[[nodiscard]] std::string describe(const Device& device);

}  // namespace ortwise::diagnose
