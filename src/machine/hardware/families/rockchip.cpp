#include <algorithm>
#include <array>

#include "machine/hardware/family.hpp"
#include "support/base/text.hpp"

namespace ortwise::hardware {

Devices rockchip_npus(const Scan& scan) {
  const Root& root = scan.root;
  // The device tree's root names only the chip; these are the ones with an NPU.
  constexpr std::array chips{"rk1808", "rk3562", "rk3566", "rk3568", "rk3576", "rk3588"};
  const std::string names = chip_names(root);
  const auto* chip = std::ranges::find_if(
      chips, [&](const char* name) { return contains(names, std::string("rockchip,") + name); });
  // Newer drivers make only a render node.
  const std::string node =
      root.has("dev/rknpu") ? "/dev/rknpu" : render_node_of_driver(root, "RKNPU");
  if (chip == chips.end() && node.empty()) return {};

  Device device{.family = "npu", .vendor = "rockchip", .name = "Rockchip NPU", .integrated = true};
  if (chip != chips.end()) device.name += std::string(" (") + *chip + ')';
  if (root.has("sys/bus/platform/drivers/rocket")) device.driver = "rocket";
  if (!node.empty() || root.has("sys/bus/platform/drivers/RKNPU")) device.driver = "RKNPU";
  need_driver(device, {"RKNPU"});
  claim_node(root, device, node.empty() ? "/dev/rknpu" : node);
  return {device};
}

}  // namespace ortwise::hardware
