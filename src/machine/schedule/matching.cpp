#include "machine/schedule/matching.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "support/base/text.hpp"

namespace ortwise::schedule {
namespace {

using Kind = Requirement::Kind;

std::size_t fitting_shares(const Requirement& requirement, const Device& device) {
  if (!device.usable || !is_of_kind(device, requirement.kind)) return 0;
  std::size_t count = 0;
  for (const DevicePart& share : shares_of(device)) {
    if (share.memory_bytes.value_or(0) >= requirement.min_memory_bytes) ++count;
  }
  return count;
}

std::string why_unfit(const Device& device) {
  const std::string name = device.name.empty() ? "its " + device.family : device.name;
  if (!device.usable) return fmt::format("{} is not usable: {}", name, device.reason);
  std::uint64_t largest = 0;
  for (const DevicePart& share : shares_of(device)) {
    largest = std::max(largest, share.memory_bytes.value_or(0));
  }
  if (largest == 0) return fmt::format("the memory of {} is not known", name);
  return fmt::format("{} offers only {}", name, size_text(largest));
}

const char* noun_for(Kind kind) {
  switch (kind) {
    case Kind::gpu: return "GPU";
    case Kind::tpu: return "TPU";
    case Kind::gaudi: return "Gaudi";
    case Kind::aws_neuron: return "Inferentia or Trainium";
    case Kind::gpu_or_tpu: return "GPU or TPU";
    default: return "accelerator";
  }
}

}  // namespace

bool is_of_kind(const Device& device, Kind kind) {
  const auto is_asic_of = [&](const char* vendor, const char* other_name) {
    return device.family == "asic" && (device.vendor == vendor || device.vendor == other_name);
  };
  switch (kind) {
    case Kind::none: return true;
    case Kind::gpu: return device.family == "gpu";
    case Kind::tpu: return device.family == "tpu";
    case Kind::gaudi: return is_asic_of("intel", "habana");
    case Kind::aws_neuron: return is_asic_of("aws", "amazon");
    case Kind::gpu_or_tpu: return device.family == "gpu" || device.family == "tpu";
    case Kind::any_accelerator: return device.family != "cpu";
  }
  return false;
}

std::vector<DevicePart> shares_of(const Device& device) {
  if (device.family == "gpu" && !device.parts.empty()) return device.parts;
  return {{.memory_bytes = device.memory_bytes, .nodes = device.nodes}};
}

Match match(const Requirement& requirement, const Host& host) {
  std::vector<Device> devices = host.devices.value_or(std::vector<Device>());
  devices.insert(devices.begin(), {.family = "cpu",
                                   .name = host.cpu.model.empty() ? "the CPU" : host.cpu.model,
                                   .memory_bytes = host.cpu.memory_bytes});
  // A host that was written by hand may have one entry stand for all its chips.
  const bool has_lone_tpu = std::ranges::count(devices, "tpu", &Device::family) == 1;
  Match found;
  std::size_t count = 0;
  std::vector<std::string> reasons;
  for (const Device& device : devices) {
    if (const std::size_t shares = fitting_shares(requirement, device); shares > 0) {
      found.devices.push_back(device);
      const bool for_all = has_lone_tpu && device.family == "tpu" && device.host_chips > 1;
      count += for_all ? static_cast<std::size_t>(device.host_chips) : shares;
    } else if (is_of_kind(device, requirement.kind)) {
      std::string reason = why_unfit(device);
      if (std::ranges::count(reasons, reason) == 0) reasons.push_back(std::move(reason));
    }
  }
  if (count > 0 && count >= requirement.min_count) return found;
  if (count > 0) {
    reasons.insert(reasons.begin(),
                   fmt::format("it has {} of the {} {} needed", count, requirement.min_count,
                               requirement.kind == Kind::tpu ? "chips" : "devices"));
  }
  if (!host.devices) reasons.emplace_back("its devices are not known");
  found.reason = join(reasons, "; ");
  if (reasons.empty()) found.reason = fmt::format("no {} was found", noun_for(requirement.kind));
  return found;
}

}  // namespace ortwise::schedule

bool ortwise::Requirement::satisfied_by(const Device& device) const {
  if (kind == Kind::tpu && std::int64_t{device.host_chips} < std::int64_t{min_count}) return false;
  return schedule::fitting_shares(*this, device) > 0;
}

bool ortwise::Requirement::satisfied_by(const Host& host) const {
  return schedule::match(*this, host).reason.empty();
}
