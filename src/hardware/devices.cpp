#include "hardware/devices.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.hpp"
#include "hardware/pci.hpp"
#include "hardware/soc.hpp"
#include "hardware/sysfs.hpp"
#include "os/system.hpp"

namespace ortwise::hardware {
namespace {

constexpr std::array visibility_variables{
    // NVIDIA
    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES",
    // AMD
    "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HSA_OVERRIDE_GFX_VERSION",
    // Intel and OpenCL
    "ZE_AFFINITY_MASK", "ZE_FLAT_DEVICE_HIERARCHY", "ONEAPI_DEVICE_SELECTOR", "OCL_ICD_VENDORS",
    "OCL_ICD_FILENAMES",
    // Other accelerators
    "TPU_VISIBLE_CHIPS", "HABANA_VISIBLE_MODULES", "NEURON_RT_VISIBLE_CORES",
    "ASCEND_RT_VISIBLE_DEVICES",
    // Vulkan and WebGPU
    "VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_LOADER_DRIVERS_SELECT",
    "VK_LOADER_DRIVERS_DISABLE", "MESA_VK_DEVICE_SELECT", "DRI_PRIME",
    "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER",
    // Chooses the half of every driver that is a library
    "LD_LIBRARY_PATH"};

bool has_vendor(const std::vector<Device>& devices, const std::string& vendor) {
  return std::ranges::count(devices, vendor, &Device::vendor) > 0;
}

// Sandboxes such as gVisor pass a driver's nodes through and hide its PCI entries.
bool has_unexplained_node(const os::Path& root, const std::vector<Device>& devices) {
  const auto unexplained = [&](const char* node, const char* vendor) {
    return is_present(root / node) && !has_vendor(devices, vendor);
  };
  return unexplained("dev/nvidiactl", "nvidia") || unexplained("dev/kfd", "amd") ||
         unexplained("dev/davinci_manager", "huawei");
}

}  // namespace

std::optional<std::vector<Device>> detect_devices(const os::Path& root) {
  if (root == "/" && os::platform() != "linux") return std::nullopt;
  // Under WSL, one node stands for the GPUs of every vendor.
  if (is_present(root / "dev/dxg")) return std::nullopt;

  std::vector<Device> devices;
  for (PciAccelerator& card : pci_accelerators(root)) devices.push_back(std::move(card.device));
  for (Device& chip : soc_accelerators(root)) {
    // The newest Jetsons show their GPU on PCI, and have no use for the older driver.
    if (chip.usable || !has_vendor(devices, chip.vendor)) devices.push_back(std::move(chip));
  }
  if (devices.empty() && !is_present(root / pci_folder)) return std::nullopt;
  if (has_unexplained_node(root, devices)) return std::nullopt;
  return devices;
}

std::string visibility() {
  std::string text;
  for (const char* name : visibility_variables) {
    // An empty list hides every device, so empty and unset must differ.
    if (const auto value = os::raw_variable(name)) text += fmt::format("{}={}\n", name, *value);
  }
  return text;
}

std::string driver_identity(const os::Path& root) {
  // Drivers that ship with the system have no version but the kernel's.
  std::vector<std::string> lines{os::kernel_version()};
  // Addresses are left out: in virtual machines they can change at a reboot.
  for (const PciAccelerator& card : pci_accelerators(root)) {
    const os::Path module = root / "sys/module" / card.driver;
    lines.push_back(fmt::format("{} {} {} {}", card.id, card.driver, read_text(module / "version"),
                                read_text(module / "srcversion")));
  }
  for (const Device& chip : soc_accelerators(root)) lines.push_back(chip.name + ' ' + chip.reason);
  for (const char* file : {"proc/driver/nvidia/version", "etc/nv_tegra_release",
                           "sys/module/rknpu/version", "sys/module/galcore/version"}) {
    lines.push_back(read_text(root / file));
  }
  // Windows names each driver's folder after a hash of its contents.
  lines.push_back(join(names_in(root / "usr/lib/wsl/drivers")));
  lines.push_back(visibility());
  return join(lines, "\n");
}

}  // namespace ortwise::hardware
