#include "decide/plans/identity.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "machine/hardware/cpu.hpp"
#include "machine/hardware/devices.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/runtime/vendor_libraries.hpp"
#include "model/model.hpp"
#include "support/base/hash.hpp"
#include "support/base/text.hpp"
#include "support/store/checksums.hpp"

namespace ortwise::plans {

HostIdentity identity_of(const Host& host) {
  std::vector<std::string> devices;
  std::vector<std::string> drivers;
  for (const Device& device : host.devices.value_or(std::vector<Device>())) {
    if (!device.usable) continue;
    devices.push_back(fmt::format("{} {} {}", device.vendor, device.family, device.name));
    drivers.push_back(hardware::driver_version(device));
  }
  std::string budget = fmt::format("{} CPUs on {} cores", host.cpu.allowed, host.cpu.cores);
  if (host.cpu.quota) budget += fmt::format(", quota {:g}", *host.cpu.quota);
  return {fmt::format("{} {} {}", host.platform, host.arch, hardware::cpu_identity()), budget,
          join(devices), join(drivers)};
}

std::string custom_ops_hash(const SessionSettings& settings, const store::Cache& cache) {
  std::string hashes;
  for (const os::Path& file : settings.custom_op_libraries)
    hashes += store::content_hash(file, cache);
  return hashes;
}

std::string provider_libraries_hash(const Candidate& candidate, const store::Cache& cache) {
  std::string hashes;
  for (const Provider& provider : candidate.providers) {
    if (providers::is_cpu(provider)) continue;
    const auto plugin = candidate.plugins.find(provider.name);
    const bool is_plugin = plugin != candidate.plugins.end();
    if (is_plugin) hashes += store::content_hash(plugin->second, cache);
    for (const os::Path& file : runtime::pip_vendor_libraries(
             candidate.runtime, providers::spec_of(provider).vendor_folders)) {
      hashes +=
          file.filename().string() + std::to_string(os::stamp(file).value_or(os::FileStamp{}).size);
    }
    // Its own library beside the runtime, and the vendor's that a wheel ships with it.
    const os::Path folder = (is_plugin ? plugin->second : candidate.runtime).parent_path();
    const std::string name = lower(providers::spec_of(provider).ort_name);
    const std::string word = name.substr(0, name.rfind("executionprovider"));
    auto files = os::list_folder(folder);
    std::ranges::sort(files);
    for (const std::string& file : files) {
      const auto stamp = os::stamp(folder / file);
      if (!stamp || !contains(lower(file), word) || !is_regular_file(folder / file)) continue;
      hashes += contains(file, "onnxruntime_providers_") ? store::content_hash(folder / file, cache)
                                                         : file + std::to_string(stamp->size);
    }
  }
  return hashes.empty() ? "" : hash_text(hashes);
}

Entry make_entry(Candidate candidate, decide::Verdict verdict, const host::Machine& machine,
                 const store::Cache& cache) {
  Entry entry{.runtime_version = host::runtime_of(machine, candidate).version,
              .runtime_hash = store::content_hash(candidate.runtime, cache),
              .provider_libraries_hash = provider_libraries_hash(candidate, cache),
              .verdict = std::move(verdict)};
  if (!candidate.variant.empty()) {
    entry.variant_fingerprint = model::fingerprint(Model::open(candidate.variant), cache);
  }
  candidate.runtime.clear();
  candidate.plugins.clear();
  candidate.settings.custom_op_libraries.clear();
  entry.candidate = std::move(candidate);
  return entry;
}

}  // namespace ortwise::plans
