#pragma once

#include <string>
#include <vector>

#include <ortwise/runtime.hpp>

#include "support/store/records.hpp"

namespace ortwise::worker {
struct Message;
}

namespace ortwise::host {

struct Plugin {
  os::Path path;
  /// The first runtime that accepts it; empty if none does.
  os::Path runtime;
  /// ONNX Runtime's names for the providers that it has devices for.
  std::vector<std::string> providers;
  /// Why there are none, worded to follow the plugin's name.
  std::string problem;
};

/// Asks a worker, since listing devices calls drivers. The answer is remembered until the next
/// boot, or until its libraries or the visibility variables change.
[[nodiscard]] Plugin describe_plugin(const os::Path& file, const std::vector<RuntimeInfo>& runtimes,
                                     const store::Cache& cache);

/// The worker's side of that.
inline constexpr const char* list_plugin_job = "list-plugin";
worker::Message list_plugin(const worker::Message& request);

}  // namespace ortwise::host
