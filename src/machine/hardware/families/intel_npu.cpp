#include <algorithm>
#include <array>

#include "machine/hardware/family.hpp"

namespace ortwise::hardware {

Devices intel_npus(const Scan& scan) {
  constexpr std::array ids{0x7d1dU, 0xad1dU, 0x643eU, 0xb03eU, 0xfd3eU, 0xd71dU};
  Devices devices;
  for (const PciFunction& function : scan.pci) {
    // The driver vouches for ids that are newer than this list, or that a GNA has too.
    const bool is_npu =
        std::ranges::count(ids, function.device) > 0 || function.driver == "intel_vpu";
    if (function.vendor != 0x8086 || !is_npu) continue;
    Device device = pci_device(function, "npu", "intel", "Intel NPU");
    device.integrated = true;
    need_driver(device, {"intel_vpu"});
    claim_node(scan.root, device,
               accel_node(scan.root, function, count_with_driver(devices, device.driver)));
    devices.push_back(std::move(device));
  }
  return devices;
}

}  // namespace ortwise::hardware
