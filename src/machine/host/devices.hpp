#pragma once

#include <string>
#include <vector>

#include <ortwise/provider.hpp>
#include <ortwise/requirement.hpp>

#include "support/store/records.hpp"

namespace ortwise::host {

enum class Depth {
  /// Asks only the drivers that matter to the host's providers.
  for_providers,
  /// Asks any driver that there is reason to, and names the CPU.
  everything,
};

/// Fills in this machine's devices, and returns the warnings.
std::vector<std::string> find_devices(Host& host, Depth depth, const store::Cache& cache);

// A session may not have looked for devices, so these two look again if the host is `live` and
// the requirement is for an accelerator.

/// Throws requirement_unmet, with the reason.
void expect_satisfied(const Requirement& requirement, const Host& host,
                      const store::Cache& cache = store::Cache());

/// Whether that provider, so set, drives a device that meets the requirement. Any does for "none".
[[nodiscard]] bool can_drive(const Requirement& requirement, const Host& host,
                             const Provider& provider, const store::Cache& cache = store::Cache());

}  // namespace ortwise::host
