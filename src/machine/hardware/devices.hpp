#pragma once

#include <string>
#include <vector>

#include <ortwise/host.hpp>

#include "machine/hardware/drivers.hpp"
#include "machine/hardware/root.hpp"

namespace ortwise::hardware {

/// Sets the `devices` and `devices_complete` of a host whose platform is known. It reads files,
/// and calls no driver but through `ask`. Warnings are left in `root`.
void detect_devices(const Root& root, Host& host, const AskDriver& ask = {});

/// The host in a recording, which offers only the CPU provider.
[[nodiscard]] Host recorded_host(const Root& root);

/// The tokens of the providers that could drive it.
[[nodiscard]] std::vector<std::string> providers_for(const Device& device, const Host& host);

/// Whether its driver has Vulkan and not the maker's compute interface, as nouveau does.
[[nodiscard]] bool has_graphics_only(const Device& device);

/// The variables that hide devices or choose drivers, with their values.
[[nodiscard]] std::string visibility();
/// Those that detection reads.
[[nodiscard]] std::string visibility_in(const Root& root);

/// The driver's name and version, the same on every machine that has that driver.
[[nodiscard]] std::string driver_version(const Device& device, const Root& root = Root::live());

/// Text that changes when a device, its driver or `visibility()` does, and not at a reboot.
[[nodiscard]] std::string driver_identity(const Root& root = Root::live());

}  // namespace ortwise::hardware
