#include <array>

#include "machine/hardware/family.hpp"

namespace ortwise::hardware {

Devices amd_npus(const Scan& scan) {
  static constexpr auto products = std::to_array<Product>({{0x1502, 0x1502, "AMD XDNA NPU"},
                                                           {0x17f0, 0x17f3, "AMD XDNA NPU"},
                                                           {0x1b0a, 0x1b0c, "AMD XDNA NPU"}});
  Devices devices;
  for (const PciFunction& function : scan.pci) {
    if (function.vendor != 0x1022 || find_product(products, function.device) == nullptr) continue;
    Device device = pci_device(function, "npu", "amd", "", products);
    device.integrated = true;
    if (const std::string model = scan.root.text(function.folder / "vbnv"); !model.empty()) {
      device.name += " (" + model + ')';
    }
    need_driver(device, {"amdxdna"});
    claim_node(scan.root, device,
               accel_node(scan.root, function, count_with_driver(devices, device.driver)));
    devices.push_back(std::move(device));
  }
  return devices;
}

}  // namespace ortwise::hardware
