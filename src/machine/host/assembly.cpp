#include "machine/host/assembly.hpp"

#include <algorithm>

#include "machine/host/devices.hpp"
#include "machine/providers/catalogue.hpp"
#include "support/base/log.hpp"

namespace ortwise::host {

Machine machine_with(runtime::Inventory inventory, const store::Cache& cache,
                     runtime::Extent extent) {
  Machine machine{.host = bare_host(), .inventory = std::move(inventory)};
  auto& available = machine.host.available_providers;
  const auto offer = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (std::ranges::count(available, name) == 0) available.push_back(name);
    }
  };
  for (const RuntimeInfo& runtime : machine.inventory.runtimes) offer(runtime.providers);
  if (extent == runtime::Extent::first_runtime) return machine;
  for (const os::Path& file : machine.inventory.plugins) {
    machine.plugins.push_back(describe_plugin(file, machine.inventory.runtimes, cache));
    offer(machine.plugins.back().providers);
  }
  // Devices matter only to providers that could drive one.
  const auto drives_a_device = [](const std::string& name) {
    return std::ranges::none_of(providers::catalogue(), [&](const auto* spec) {
      return spec->ort_name == name && (spec->remote || spec == &providers::cpu());
    });
  };
  if (std::ranges::any_of(available, drives_a_device)) {
    // A session warns of a provider that it loses, which says more than these do.
    for (const std::string& warning : find_devices(machine.host, Depth::for_providers, cache)) {
      log(LogLevel::info, warning);
    }
  }
  return machine;
}

}  // namespace ortwise::host
