#include "hardware/soc.hpp"

#include <algorithm>
#include <string>

#include "base/text.hpp"
#include "hardware/sysfs.hpp"

namespace ortwise::hardware {
namespace {

using Names = std::vector<std::string>;

struct Kind {
  std::string name;
  std::string family;
  std::string vendor;
  std::string driver;
  /// Any of these files shows that the device is there and has its driver.
  Names nodes;
  /// Without a node, the device is still known by one of these files or chips...
  Names files;
  Names chips;
  /// ...and has its driver if this folder exists.
  std::string driver_folder;
};

const std::vector<Kind>& kinds() {
  static const auto& table = *new std::vector<Kind>{
      {.name = "NVIDIA Jetson GPU",
       .family = "gpu",
       .vendor = "nvidia",
       .driver = "nvgpu",
       .nodes = {"dev/nvgpu/igpu0/ctrl", "dev/nvhost-gpu"},
       .files = {"etc/nv_tegra_release"},
       .chips = {"tegra"}},
      {.name = "Qualcomm Hexagon",
       .family = "npu",
       .vendor = "qualcomm",
       // The other FastRPC nodes lead to the audio, modem and sensor processors.
       .nodes = {"dev/fastrpc-cdsp", "dev/fastrpc-cdsp-secure", "dev/fastrpc-cdsp1",
                 "dev/fastrpc-cdsp1-secure"}},
      {.name = "Rockchip NPU",
       .family = "npu",
       .vendor = "rockchip",
       .driver = "RKNPU",
       .nodes = {"dev/rknpu"},
       .chips = {"rockchip,rk1808", "rockchip,rk3562", "rockchip,rk3566", "rockchip,rk3568",
                 "rockchip,rk3576", "rockchip,rk3588"},
       // Newer drivers make only a render node, whose name says nothing.
       .driver_folder = "sys/bus/platform/drivers/RKNPU"},
      {.name = "VeriSilicon NPU",
       .family = "npu",
       .vendor = "verisilicon",
       .nodes = {"dev/galcore"}},
  };
  return table;
}

// The names that the firmware gives the board and its chip, run together.
std::string chip_names(const os::Path& root) {
  std::string names;
  for (const char* file : {"sys/devices/soc0/family", "sys/firmware/devicetree/base/compatible",
                           "proc/device-tree/compatible"}) {
    names += lower(read_text(root / file)) + '\n';
  }
  return names;
}

}  // namespace

std::vector<Device> soc_accelerators(const os::Path& root) {
  const std::string chips = chip_names(root);
  const auto present = [&](const std::string& file) { return is_present(root / file); };
  const auto named = [&](const std::string& chip) { return contains(chips, chip); };

  std::vector<Device> found;
  for (const Kind& kind : kinds()) {
    const bool has_node = std::ranges::any_of(kind.nodes, present);
    if (!has_node && std::ranges::none_of(kind.files, present) &&
        std::ranges::none_of(kind.chips, named)) {
      continue;
    }
    Device device{.family = kind.family, .vendor = kind.vendor, .name = kind.name};
    device.usable = has_node || (!kind.driver_folder.empty() && present(kind.driver_folder));
    if (!device.usable) {
      device.reason = "its driver, " + kind.driver + ", is not loaded or not visible here";
    }
    found.push_back(std::move(device));
  }
  return found;
}

}  // namespace ortwise::hardware
