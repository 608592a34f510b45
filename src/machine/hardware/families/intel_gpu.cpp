#include <algorithm>

#include "machine/hardware/sysfs.hpp"
#include "machine/hardware/visibility.hpp"
#include "support/base/text.hpp"

namespace ortwise::hardware {
namespace {

// "0,1.0" names device 0 and a tile of device 1.
bool names_device(const std::string& list, std::size_t index) {
  return std::ranges::any_of(split(list, ','), [&](const std::string& item) {
    const std::string device = item.substr(0, item.find('.'));
    return device == "*" || device == "gpu" || parse_unsigned(device) == index;
  });
}

// Terms such as "level_zero:0,1" and "!*:2", with semicolons between.
bool selects_device(const std::string& selector, std::size_t index) {
  bool offers_any = false;
  bool offered = false;
  for (const std::string& term : split(lower(selector), ';')) {
    const bool discards = term.starts_with('!');
    const std::string backend = term.substr(0, term.find(':')).substr(discards ? 1 : 0);
    const bool named = names_device(term.substr(term.find(':') + 1), index);
    if (discards && named && (backend == "level_zero" || backend == "*")) return false;
    offers_any = offers_any || !discards;
    const bool is_intel = backend == "level_zero" || backend == "opencl" || backend == "*";
    offered = offered || (!discards && named && is_intel);
  }
  return offered || !offers_any;
}

void apply(const Root& root, const char* name, bool (*keeps)(const std::string&, std::size_t),
           Devices& devices, Slots& slots) {
  const std::string value = root.variable(name).value_or("");
  if (trim(value).empty() || value == "default") return;
  Slots kept;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (keeps(value, i)) kept.push_back(slots[i]);
  }
  slots = std::move(kept);
  hide_others(devices, slots, name, value);
}

}  // namespace

Devices intel_gpus(const Scan& scan) {
  const Root& root = scan.root;
  Devices devices;
  for (const PciFunction& function : scan.pci) {
    if (function.vendor != 0x8086 || !function.is_display() || is_share(root, function)) continue;
    Device device = pci_device(function, "gpu", "intel", "Intel GPU");
    device.integrated = function.address == "0000:00:02.0";
    // Only Intel's out-of-tree driver publishes a size.
    for (const int card : root.numbered(function.folder / "drm", "card")) {
      const os::Path folder = function.folder / "drm" / ("card" + std::to_string(card));
      set_memory(device, parse_unsigned(root.text(folder / "lmem_total_bytes")).value_or(0));
    }
    need_driver(device, {"i915", "xe"});
    const int position = count_with_driver(devices, "i915") + count_with_driver(devices, "xe");
    claim_node(root, device, render_node(root, function, position));
    devices.push_back(std::move(device));
  }
  // Level Zero numbers the discrete cards first, and OpenVINO the integrated one.
  Slots slots = whole_devices(devices);
  std::ranges::sort(slots, {}, [&](const Slot& slot) {
    return std::pair(devices[slot.device].integrated, slot.device);
  });
  apply(root, "ZE_AFFINITY_MASK", names_device, devices, slots);
  apply(root, "ONEAPI_DEVICE_SELECTOR", selects_device, devices, slots);
  std::ranges::sort(slots, {}, &Slot::device);
  settle(devices, slots);
  return devices;
}

}  // namespace ortwise::hardware
