#include "machine/host/identity.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "kernels/operators.hpp"
#include "machine/diagnose/provider.hpp"
#include "machine/hardware/cpu.hpp"
#include "machine/hardware/devices.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/json.hpp"
#include "model/model.hpp"
#include "support/base/fork.hpp"
#include "support/base/hash.hpp"
#include "support/base/text.hpp"
#include "support/os/installed_drivers.hpp"
#include "support/store/checksums.hpp"

namespace ortwise::host {
namespace {

// By stamp. The store remembers them too, but it may be off or read-only.
struct KnownHashes {
  std::mutex mutex;
  std::map<std::string, std::string> hashes;
};

// Empty if it cannot be read, which whoever loads it will report.
std::string library_hash(const os::Path& file, const store::Cache& cache) {
  const auto stamp = os::stamp(file);
  if (!stamp) return {};
  auto& known = of_this_process<KnownHashes>();
  std::unique_lock lock(known.mutex);
  if (known.hashes.contains(stamp->text)) return known.hashes[stamp->text];
  lock.unlock();
  try {
    std::string hash = store::content_hash(file, cache);
    lock.lock();
    if (stamp->settled) known.hashes[stamp->text] = hash;
    return hash;
  } catch (const Error&) {
    return {};
  }
}

// Neither the order nor the number of names that a library has matters.
template <class Files>
std::string hash_over_providers(const Candidate& candidate, const store::Cache& cache,
                                Files files) {
  std::set<std::string> hashes;
  for (const Provider& provider : candidate.providers) {
    if (providers::is_cpu(provider)) continue;
    for (const os::Path& file : files(candidate, providers::spec_of(provider))) {
      hashes.insert(library_hash(file, cache));
    }
  }
  hashes.erase("");
  return hashes.empty() ? "" : hash_text(join({hashes.begin(), hashes.end()}));
}

// What every key begins with: the model, and the code and processor that work on it.
std::string on_this_cpu(const Identity& identity, const Model& model, const Recipe& recipe,
                        const store::Cache& cache) {
  return join({model::fingerprint(model, cache), identity.libraries(), hardware::cpu_identity(),
               std::string(recipe.empty() ? "" : kernels::instruction_set()), ORTWISE_VERSION},
              "\n");
}

}  // namespace

std::string Identity::runtime() const { return library_hash(candidate_.runtime, cache_); }

std::string Identity::provider_libraries() const {
  return hash_over_providers(candidate_, cache_, [](const Candidate& candidate, const auto& spec) {
    return std::array{diagnose::own_library(candidate, spec)};
  });
}

std::string Identity::vendor_libraries() const {
  std::string hash = hash_over_providers(candidate_, cache_, diagnose::vendor_libraries);
  if (std::ranges::all_of(candidate_.providers, providers::is_cpu)) return hash;
  // On Windows a driver is such libraries, which the system loads for itself.
  for (const auto& [name, version] : os::installed_drivers())
    hash = hash_text(hash.append(version));
  return hash;
}

std::string Identity::custom_ops() const {
  std::string hashes;
  for (const os::Path& file : candidate_.settings.custom_op_libraries) {
    hashes += library_hash(file, cache_);
  }
  return hashes;
}

std::string Identity::variant() const {
  const os::Path& file = candidate_.variant;
  return file.empty() ? "" : model::fingerprint(Model::open(file), cache_);
}

std::string Identity::libraries() const {
  return join({runtime(), provider_libraries(), vendor_libraries(), custom_ops()});
}

std::string Identity::of_optimised(const Model& model) const {
  // The other settings do not change the graph, so sessions that differ in them share weights.
  const SessionSettings& settings = candidate_.settings;
  const Candidate shaping{
      .settings = {.optimization = settings.optimization.value_or(Optimization::all),
                   .fixed_dimensions = settings.fixed_dimensions,
                   .entries = settings.entries},
      .recipe = candidate_.recipe};
  return on_this_cpu(*this, model, candidate_.recipe, cache_) +
         dump_json(providers::candidate_json(shaping));
}

std::string Identity::of_setup(const Model& model) const {
  return join({on_this_cpu(*this, model, candidate_.recipe, cache_), variant(),
               hardware::driver_identity()},
              "\n");
}

std::string Identity::whole(const Model& model) const {
  return of_setup(model) + dump_json(providers::candidate_json(candidate_));
}

MachineKind kind_of(const Host& host) {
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

}  // namespace ortwise::host
