#include <array>

#include "machine/hardware/family.hpp"

namespace ortwise::hardware {
namespace {

// A block that many makers of chips license, known by its driver's own node or by a render node.
struct Block {
  const char* name;
  const char* family;
  const char* vendor;
  const char* driver;
  const char* node = nullptr;
};

constexpr auto blocks = std::to_array<Block>({
    {"Arm Mali", "gpu", "arm", "mali", "/dev/mali0"},
    {"Arm Mali", "gpu", "arm", "panfrost"},
    {"Arm Mali", "gpu", "arm", "panthor"},
    {"Broadcom VideoCore", "gpu", "broadcom", "v3d"},
    {"VeriSilicon NPU", "npu", "verisilicon", "galcore", "/dev/galcore"},
});

}  // namespace

Devices embedded_devices(const Scan& scan) {
  Devices devices;
  for (const Block& known : blocks) {
    if (known.node != nullptr && !scan.root.has(known.node)) continue;
    const std::string node =
        known.node != nullptr ? known.node : render_node_of_driver(scan.root, known.driver);
    if (node.empty()) continue;
    devices.push_back({.family = known.family,
                       .vendor = known.vendor,
                       .name = known.name,
                       .integrated = true,
                       .driver = known.driver});
    claim_node(scan.root, devices.back(), node);
  }
  return devices;
}

}  // namespace ortwise::hardware
