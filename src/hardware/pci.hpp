#pragma once

#include <string>
#include <vector>

#include <ortwise/host.hpp>

#include "os/files.hpp"

namespace ortwise::hardware {

struct PciAccelerator {
  Device device;
  /// "10de:2330"
  std::string id;
  /// Empty when none is bound.
  std::string driver;
};

inline constexpr const char* pci_folder = "sys/bus/pci/devices";

/// The known accelerators on the PCI bus, in the order of their addresses.
[[nodiscard]] std::vector<PciAccelerator> pci_accelerators(const os::Path& root);

}  // namespace ortwise::hardware
