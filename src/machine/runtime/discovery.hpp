#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include <ortwise/runtime.hpp>

#include "machine/runtime/places.hpp"
#include "support/store/records.hpp"

namespace ortwise::worker {
struct Message;
}

namespace ortwise::runtime {

struct Rejected {
  os::Path path;
  std::string reason;
  /// It crashes or hangs, and comes first, so that a session would load it untried.
  bool ends_sessions = false;
};

/// How the reason begins if a worker that loaded the library crashed or hung.
inline constexpr std::string_view lost_in_loading = "a process that loads it does not survive";

struct Inventory {
  /// In order of preference. The first has been loaded; the others may only be remembered.
  std::vector<RuntimeInfo> runtimes;
  std::vector<os::Path> plugins;
  std::vector<Rejected> rejected;
  std::vector<Place> searched;
};

enum class Extent {
  first_runtime,
  /// Runtimes after the first are loaded in a worker, unless that has been done before.
  everything,
  /// Each is loaded in a worker now, the first too.
  distrust_all
};

[[nodiscard]] Inventory discover(const RuntimeSearch& search, const store::Cache& cache,
                                 Extent extent, const std::stop_token& stop = {});
/// What one file or folder holds.
[[nodiscard]] Inventory examine(const os::Path& path);

/// Throws no_runtime, saying where it looked, where else it could and what to run.
const RuntimeInfo& preferred(const Inventory& inventory);

/// The worker's side of `discover`.
inline constexpr const char* describe_job = "describe-runtime";
worker::Message describe_here(const worker::Message& request);

}  // namespace ortwise::runtime
