#include "machine/host/devices.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "machine/hardware/cpu.hpp"
#include "machine/hardware/devices.hpp"
#include "machine/host/drivers.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/options.hpp"
#include "machine/schedule/matching.hpp"
#include "support/base/text.hpp"

namespace ortwise::host {
namespace {

using hardware::Driver;

bool matters(Driver driver, const Host& host) {
  const auto offers = [&](const char* token) {
    return providers::offered_by(providers::spec_of(token), host);
  };
  switch (driver) {
    case Driver::nvml:
    case Driver::cuda: return offers("cuda") || offers("nvrtx") || offers("webgpu");
    case Driver::dxgi: return offers("directml") || offers("webgpu");
    default: return offers("webgpu");
  }
}

schedule::Match match(const Requirement& requirement, Host host, const store::Cache& cache) {
  if (host.live && requirement.kind != Requirement::Kind::none) {
    find_devices(host, Depth::everything, cache);
  }
  return schedule::match(requirement, host);
}

}  // namespace

std::vector<std::string> find_devices(Host& host, Depth depth, const store::Cache& cache) {
  const auto root = hardware::Root::live();
  hardware::detect_devices(root, host, [&](Driver driver) {
    auto answer = depth == Depth::everything || matters(driver, host) ? ask_driver(driver, cache)
                                                                      : std::nullopt;
    if (answer && !answer->problem.empty()) {
      root.warn(fmt::format("{}: {}", hardware::find_driver_library(driver).filename().string(),
                            answer->problem));
    }
    return answer;
  });
  if (depth == Depth::everything) hardware::name_cpu(root, host.cpu);
  return root.warnings();
}

void expect_satisfied(const Requirement& requirement, const Host& host, const store::Cache& cache) {
  const std::string reason = match(requirement, host, cache).reason;
  if (reason.empty()) return;
  throw Error(ErrorCode::requirement_unmet,
              "the machine does not meet the requirement " + to_string(requirement), reason,
              "run 'ortwise devices' to see what it has, or use another machine");
}

bool can_drive(const Requirement& requirement, const Host& host, const Provider& provider,
               const store::Cache& cache) {
  if (requirement.kind == Requirement::Kind::none) return true;
  const auto& spec = providers::spec_of(provider);
  auto options = providers::ort_options(provider);
  const std::string type = lower(options["device_type"]);
  const auto ordinal = parse_integer(options["device_id"]);
  // Nothing is known of a plugin outside the catalogue, except that it is for some accelerator.
  const bool is_unknown = std::ranges::count(providers::catalogue(), &spec) == 0;
  return std::ranges::any_of(match(requirement, host, cache).devices, [&](const Device& device) {
    if (ordinal && device.ordinal && *ordinal != *device.ordinal) return false;
    if (!type.empty() && type != "auto" && !contains(type, device.family)) return false;
    const auto tokens =
        device.providers.empty() ? hardware::providers_for(device, host) : device.providers;
    return is_unknown || std::ranges::count(tokens, spec.token) > 0;
  });
}

}  // namespace ortwise::host
