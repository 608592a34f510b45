#pragma once

#include "machine/host/machine.hpp"

namespace ortwise::host {

/// Adds to an inventory the providers that it offers and, unless `extent` is `first_runtime`, its
/// plugins and the devices that they could drive.
[[nodiscard]] Machine machine_with(runtime::Inventory inventory, const store::Cache& cache,
                                   runtime::Extent extent);

}  // namespace ortwise::host
