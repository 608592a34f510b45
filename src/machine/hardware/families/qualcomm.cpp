#include <array>

#include "machine/hardware/family.hpp"

namespace ortwise::hardware {
namespace {

void add_cloud_cards(const Scan& scan, Devices& devices) {
  static constexpr auto products = std::to_array<Product>(
      {{0xa080, 0xa080, "Qualcomm Cloud AI 80"}, {0xa100, 0xa100, "Qualcomm Cloud AI 100"}});
  for (const PciFunction& function : scan.pci) {
    if (function.vendor != 0x17cb || find_product(products, function.device) == nullptr) continue;
    Device device = pci_device(function, "asic", "qualcomm", "", products);
    need_driver(device, {"qaic"});
    claim_node(scan.root, device,
               accel_node(scan.root, function, count_with_driver(devices, device.driver)));
    devices.push_back(std::move(device));
  }
}

void add_hexagon(const Root& root, Devices& devices) {
  // The other FastRPC nodes lead to the audio, modem and sensor processors.
  std::string best;
  for (const char* node : {"/dev/fastrpc-cdsp", "/dev/fastrpc-cdsp-secure", "/dev/fastrpc-cdsp1",
                           "/dev/fastrpc-cdsp1-secure"}) {
    const Access access = root.access(node);
    if (access != Access::missing) best = node;
    if (access == Access::granted) break;
  }
  if (best.empty()) return;
  devices.push_back({.family = "npu",
                     .vendor = "qualcomm",
                     .name = "Qualcomm Hexagon",
                     .integrated = true,
                     .driver = "fastrpc"});
  claim_node(root, devices.back(), best);
}

void add_adreno(const Root& root, Devices& devices) {
  Device device{.family = "gpu", .vendor = "qualcomm", .name = "Qualcomm Adreno"};
  device.integrated = true;
  std::string node = root.has("dev/kgsl-3d0") ? "/dev/kgsl-3d0" : "";
  device.driver = node.empty() ? "msm" : "kgsl";
  // The render node hangs from the display controller, whose driver has had several names.
  for (const char* driver : {"msm", "msm_dpu", "msm_mdp", "adreno"}) {
    if (node.empty()) node = render_node_of_driver(root, driver);
  }
  if (node.empty()) return;
  claim_node(root, device, node);
  devices.push_back(std::move(device));
}

}  // namespace

Devices qualcomm_devices(const Scan& scan) {
  Devices devices;
  add_cloud_cards(scan, devices);
  add_hexagon(scan.root, devices);
  add_adreno(scan.root, devices);
  return devices;
}

}  // namespace ortwise::hardware
