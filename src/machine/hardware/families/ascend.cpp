#include <array>

#include "machine/hardware/visibility.hpp"

namespace ortwise::hardware {

Devices ascend_npus(const Scan& scan) {
  static constexpr auto products = std::to_array<Product>({{0xd100, 0xd100, "Ascend 310"},
                                                           {0xd500, 0xd500, "Ascend 310P"},
                                                           {0xd801, 0xd801, "Ascend 910"},
                                                           {0xd802, 0xd802, "Ascend 910B"}});
  const Root& root = scan.root;
  Devices devices;
  int bound = 0;
  for (const PciFunction& function : scan.pci) {
    if (function.vendor != 0x19e5 || function.kind != 0x1200 || is_share(root, function)) continue;
    Device device = pci_device(function, "npu", "huawei", "Ascend NPU", products);
    need_driver(device, {});
    if (device.usable) claim_node(root, device, "/dev/davinci" + std::to_string(bound++));
    need_node(root, device, "/dev/davinci_manager");
    devices.push_back(std::move(device));
  }
  Slots slots = whole_devices(devices);
  narrow(root, "ASCEND_RT_VISIBLE_DEVICES", Repeat::is_harmless, devices, slots);
  settle(devices, slots);
  return devices;
}

}  // namespace ortwise::hardware
