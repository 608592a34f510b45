#pragma once

#include <functional>
#include <optional>
#include <string>

#include "machine/runtime/discovery.hpp"

namespace ortwise::runtime {

/// Asked before a runtime is loaded. Gives the reason for rejecting it, if there is one.
using Veto = std::function<std::optional<std::string>(const os::Path& library)>;

/// `discover`, without the runtimes that `veto` rejects. `veto` may be empty.
[[nodiscard]] Inventory discover(const RuntimeSearch& search, const store::Cache& cache,
                                 Extent extent, const Veto& veto);

}  // namespace ortwise::runtime
