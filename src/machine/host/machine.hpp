#pragma once

#include <string>
#include <vector>

#include <ortwise/candidate.hpp>
#include <ortwise/host.hpp>

#include "machine/host/plugins.hpp"
#include "machine/runtime/discovery.hpp"

namespace ortwise::host {

/// This machine's Host, with the libraries behind it.
struct Machine {
  Host host;
  runtime::Inventory inventory;
  std::vector<Plugin> plugins;
};

/// This machine's platform and CPU budget, with no providers and no device list.
[[nodiscard]] Host bare_host();

/// Adds to an inventory the providers that it offers and, unless `extent` is `first_runtime`, its
/// plugins and the devices that they could drive.
[[nodiscard]] Machine machine_with(runtime::Inventory inventory, const store::Cache& cache,
                                   runtime::Extent extent);

/// With `first_runtime` it finds only what the CPU needs, and starts no worker.
/// Throws no_runtime.
[[nodiscard]] Machine detect_machine(const RuntimeSearch& search, const store::Cache& cache,
                                     runtime::Extent extent, const std::stop_token& stop = {});

/// Throws wrong_platform, provider_not_installed, or provider_failed for a plugin that is
/// installed and offers nothing.
void expect_offered(const Provider& provider, const Machine& machine);

/// Chooses the candidate's runtime and plugins, and adds the providers that its own bring along.
/// Throws as above, and if no one runtime has them all.
[[nodiscard]] Candidate place_on(const Machine& machine, Candidate candidate);

/// The runtime of a candidate that has been placed.
[[nodiscard]] RuntimeInfo runtime_of(const Machine& machine, const Candidate& candidate);

}  // namespace ortwise::host
