#include "decide/policy/devices.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

#include <fmt/core.h>

#include "machine/hardware/devices.hpp"
#include "machine/schedule/matching.hpp"

namespace ortwise::policy {
namespace {

bool is_webgpu(const DeviceRule& rule) { return rule.token == std::string_view("webgpu"); }

bool covers(const DeviceRule& rule, const Device& device) {
  // Qualcomm's Cloud AI cards are ASICs, and no provider's.
  return (rule.vendor.empty() || device.vendor == rule.vendor) &&
         (rule.family.empty() ? device.family != "asic" : device.family == rule.family);
}

// Empty if the provider could use it.
std::string obstacle(const DeviceRule& rule, const Device& device) {
  // WebGPU needs only Vulkan, which such a driver has.
  if (hardware::has_graphics_only(device) && is_webgpu(rule)) return {};
  if (!device.usable) return device.reason.empty() ? "no reason is given" : device.reason;
  return hardware::has_graphics_only(device) ? "its driver is for graphics only" : "";
}

struct Numbered {
  const Device* device;
  int ordinal;
};

std::vector<Numbered> numbered_devices(const DeviceRule& rule, const Host& host) {
  std::vector<Numbered> found;
  for (const Device& device : *host.devices) {
    if (!covers(rule, device) || !obstacle(rule, device).empty()) continue;
    // A host file that gives no numbers lists the devices in the provider's order.
    if (!device.ordinal && host.live) return {};
    found.push_back({&device, device.ordinal.value_or(static_cast<int>(found.size()))});
  }
  return found;
}

// A size that is not known is no reason to pass a device over.
bool fits(const ModelInfo& model, const Device& device) {
  const auto bytes = schedule::shares_of(device).front().memory_bytes;
  // Activations and workspaces need room beside the weights.
  return !bytes || model.weight_bytes <= *bytes / 5 * 4;
}

}  // namespace

Presence presence(const DeviceRule& rule, const Host& host) {
  Presence found;
  for (const Device& device : host.devices.value_or(std::vector<Device>())) {
    if (!covers(rule, device)) continue;
    const std::string why = obstacle(rule, device);
    if (why.empty()) return {.seen = true};
    if (found.hidden) continue;
    found.why_absent = fmt::format("the {} is not usable: {}", rule.device_name, why);
    found.hidden = device.hidden;
  }
  if (!found.why_absent.empty()) return found;
  if (host.devices && host.devices_complete) {
    found.why_absent = fmt::format("this machine has no {}", rule.device_name);
  } else if (is_webgpu(rule)) {
    found.why_absent = "no hardware GPU is known, and a software adapter is slow";
  }
  return found;
}

std::optional<Pick> best_device(const DeviceRule& rule, const ModelInfo& model, const Host& host) {
  // WebGPU chooses its own adapter. On Windows the numbers are DXGI's, which only DirectML shares.
  if (!host.devices || rule.family != "gpu" || is_webgpu(rule)) return std::nullopt;
  if (host.platform == "windows" && !rule.vendor.empty()) return std::nullopt;
  const std::vector<Numbered> devices = numbered_devices(rule, host);
  if (devices.empty()) return std::nullopt;
  const Numbered best = std::ranges::min(devices, {}, [&](const Numbered& one) {
    return std::tuple(!fits(model, *one.device), one.device->integrated, one.ordinal);
  });
  if (best.ordinal == 0) return std::nullopt;
  const Numbered first = std::ranges::min(devices, {}, &Numbered::ordinal);
  const char* merit = "is discrete";
  if (fits(model, *best.device) && !fits(model, *first.device)) merit = "has room for the model";
  if (first.ordinal == best.ordinal) merit = "is the first that can be used";
  // A host file need not name its devices.
  const std::string name = best.device->name.empty() ? "" : " (" + best.device->name + ')';
  return Pick{best.ordinal, fmt::format("device {}{} {}", best.ordinal, name, merit)};
}

}  // namespace ortwise::policy
