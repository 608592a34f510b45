#pragma once

#include <string>
#include <vector>

#include <ortwise/finding.hpp>

#include "machine/providers/spec.hpp"
#include "support/os/files.hpp"

namespace ortwise::diagnose {

/// Without a device a plugin does not give its name, but its file name has it. May be null.
[[nodiscard]] const providers::ProviderSpec* provider_in_name(const os::Path& plugin);

/// Why a plugin offers nothing, as one warning or more. `problem` is what listing its devices
/// gave, and `accepted` whether a runtime took it.
[[nodiscard]] std::vector<Finding> plugin_findings(const os::Path& plugin,
                                                   const std::string& problem, bool accepted);

}  // namespace ortwise::diagnose
