#include "machine/host/machine.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "machine/diagnose/libraries.hpp"
#include "machine/diagnose/plugin.hpp"
#include "machine/diagnose/wording.hpp"
#include "machine/hardware/cpu.hpp"
#include "machine/host/devices.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/options.hpp"
#include "machine/runtime/vendor_libraries.hpp"
#include "support/base/log.hpp"
#include "support/base/text.hpp"
#include "support/os/system.hpp"

namespace ortwise::host {
namespace {

bool has(const std::vector<std::string>& names, const providers::ProviderSpec& spec) {
  return std::ranges::any_of(
      names, [&](const std::string& name) { return lower(name) == lower(spec.ort_name); });
}

// The candidate on that runtime; unset if the runtime lacks one of its providers.
std::optional<Candidate> on_runtime(const RuntimeInfo& runtime, const Machine& machine,
                                    Candidate candidate, bool with_plugins) {
  candidate.runtime = runtime.path;
  for (const Provider& provider : candidate.providers) {
    const auto& spec = providers::spec_of(provider);
    if (providers::is_cpu(provider) || has(runtime.providers, spec)) continue;
    if (candidate.plugins.contains(spec.token)) continue;
    const auto plugin = std::ranges::find_if(machine.plugins, [&](const Plugin& p) {
      return p.runtime == runtime.path && has(p.providers, spec);
    });
    if (!with_plugins || plugin == machine.plugins.end()) return std::nullopt;
    candidate.plugins[spec.token] = plugin->path;
  }
  // What is brought along comes before the CPU, which would leave it nothing.
  for (const Provider& provider : std::vector(candidate.providers)) {
    for (const std::string& token : providers::spec_of(provider).brings) {
      auto& list = candidate.providers;
      if (has(runtime.providers, providers::spec_of(token, {})) &&
          std::ranges::count(list, token, &Provider::name) == 0) {
        Provider brought(token);
        const auto options = providers::ort_options(provider);
        if (options.contains("device_id")) brought.raw["device_id"] = options.at("device_id");
        list.insert(std::ranges::find_if(list, providers::is_cpu), std::move(brought));
      }
    }
  }
  return candidate;
}

// Mending a runtime that does not load comes before getting another.
void expect_runtime(const runtime::Inventory& inventory) {
  try {
    runtime::preferred(inventory);
  } catch (const Error& error) {
    for (const runtime::Rejected& file : inventory.rejected) {
      const auto findings = diagnose::runtime_obstacles(file.path, file.reason);
      if (findings.empty()) continue;
      const Error why = diagnose::as_error(error.message(), findings, "");
      throw Error(
          error.code(), error.message(),
          fmt::format("{}\n{} does not load: {}", error.cause(), file.path.string(), why.cause()),
          fmt::format("{}; or\n{}", why.remedy(), error.remedy()));
    }
    throw;
  }
}

}  // namespace

Host bare_host() {
  return {.platform = std::string(os::platform()),
          .arch = std::string(os::architecture()),
          .cpu = hardware::cpu_budget(),
          .live = true};
}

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

Machine detect_machine(const RuntimeSearch& search, const store::Cache& cache,
                       runtime::Extent extent, const std::stop_token& stop) {
  runtime::Inventory inventory = runtime::discover(search, cache, extent, stop);
  expect_runtime(inventory);
  return machine_with(std::move(inventory), cache, extent);
}

void expect_offered(const Provider& provider, const Machine& machine) {
  const auto& spec = providers::spec_of(provider);
  if (providers::runs_on(spec, machine.host) && !providers::offered_by(spec, machine.host)) {
    for (const Plugin& plugin : machine.plugins) {
      if (plugin.problem.empty() || diagnose::provider_in_name(plugin.path) != &spec) continue;
      throw diagnose::as_error(
          spec.token + " cannot start",
          diagnose::plugin_findings(plugin.path, plugin.problem, !plugin.runtime.empty()),
          "it is in " + plugin.path.parent_path().string());
    }
  }
  providers::expect_offered(provider, machine.host);
}

RuntimeInfo runtime_of(const Machine& machine, const Candidate& candidate) {
  const auto& known = machine.inventory.runtimes;
  const auto found = std::ranges::find(known, candidate.runtime, &RuntimeInfo::path);
  return found != known.end() ? *found : load_runtime({.path = candidate.runtime});
}

Candidate place_on(const Machine& machine, Candidate candidate) {
  std::vector<std::string> tokens;
  for (const Provider& provider : candidate.providers) {
    tokens.push_back(provider.name);
    if (candidate.runtime.empty()) expect_offered(provider, machine);
  }
  std::vector<RuntimeInfo> runtimes = machine.inventory.runtimes;
  if (!candidate.runtime.empty()) runtimes = {runtime_of(machine, candidate)};
  // The bridge's owner is the only runtime left on which some providers can run.
  if (!std::ranges::all_of(candidate.providers, providers::is_cpu)) {
    const auto owner = runtime::bridge_owner();
    const auto first = std::ranges::find_if(
        runtimes, [&](const RuntimeInfo& runtime) { return runtime.path.parent_path() == owner; });
    if (first != runtimes.end()) std::rotate(runtimes.begin(), first, first + 1);
  }
  for (const bool with_plugins : {false, true}) {
    for (const RuntimeInfo& runtime : runtimes) {
      if (auto placed = on_runtime(runtime, machine, candidate, with_plugins)) return *placed;
    }
  }
  throw Error(ErrorCode::provider_not_installed, join(tokens, ",") + " cannot share a session",
              "no one runtime has all of them",
              "name one of them, or use a fallback list to try each alone");
}

}  // namespace ortwise::host

ortwise::Host ortwise::detect_host(const RuntimeSearch& search) {
  const store::Cache cache;
  Host detected = host::detect_machine(search, cache, runtime::Extent::everything).host;
  for (const std::string& warning : host::find_devices(detected, host::Depth::everything, cache)) {
    log(LogLevel::warning, warning);
  }
  return detected;
}
