#include <algorithm>

#include "machine/hardware/devices.hpp"
#include "machine/hardware/family.hpp"

namespace ortwise::hardware {
namespace {

// Starting Vulkan loads every installed driver, so it is asked only what the files left open.
bool is_worth_asking(const Root& root, const Devices& devices) {
  if (root.numbered("dev/dri", "renderD").empty() && !root.has("dev/dxg")) return false;
  bool has_gpu = false;
  for (const Device& device : devices) {
    if (device.family != "gpu") continue;
    if (has_graphics_only(device)) return true;
    if (device.usable && !device.integrated && !device.memory_bytes) return true;
    has_gpu = has_gpu || device.usable || device.hidden;
  }
  return !has_gpu;
}

}  // namespace

void add_vulkan_gpus(const Scan& scan, Devices& devices) {
  if (!is_worth_asking(scan.root, devices)) return;
  const DriverAnswer answer = scan.ask(Driver::vulkan).value_or(DriverAnswer());
  for (const Adapter& adapter : answer.adapters) {
    if (is_software(adapter)) continue;
    const std::string vendor = gpu_vendor(adapter.vendor_id);
    auto known = std::ranges::find_if(devices, [&](const Device& device) {
      if (device.family != "gpu" || device.vendor != vendor) return false;
      return adapter.address.empty() || device.address.empty() || device.address == adapter.address;
    });
    if (known == devices.end()) {
      known = devices.insert(known, {.family = "gpu",
                                     .vendor = vendor,
                                     .name = adapter.name,
                                     .address = adapter.address,
                                     .driver = "vulkan"});
    } else if (adapter.address != known->address && !known->address.empty()) {
      // It is one of those listed, and there is no telling which.
      continue;
    }
    if (known->name.ends_with(']')) known->name = adapter.name;
    known->integrated = adapter.integrated;
    if (!adapter.integrated && !known->memory_bytes) set_memory(*known, adapter.memory_bytes);
    if (has_graphics_only(*known)) {
      known->usable = true;
      known->reason.clear();
    }
  }
}

}  // namespace ortwise::hardware
