#pragma once

#include <string>
#include <vector>

#include <ortwise/runtime.hpp>

#include "machine/runtime/places.hpp"
#include "support/store/records.hpp"

namespace ortwise::runtime {

struct Rejected {
  os::Path path;
  std::string reason;
};

struct Inventory {
  /// In order of preference. The first has been loaded; the others may only be remembered.
  std::vector<RuntimeInfo> runtimes;
  std::vector<os::Path> plugins;
  std::vector<Rejected> rejected;
  std::vector<Place> searched;
};

enum class Extent { first_runtime, everything };

[[nodiscard]] Inventory discover(const RuntimeSearch& search, const store::Cache& cache,
                                 Extent extent);
/// What one file or folder holds.
[[nodiscard]] Inventory examine(const os::Path& path);

/// Throws no_runtime, saying where it looked, where else it could and what to run.
const RuntimeInfo& preferred(const Inventory& inventory);

}  // namespace ortwise::runtime
