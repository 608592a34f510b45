#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "machine/hardware/root.hpp"

namespace ortwise::hardware {

inline constexpr const char* pci_folder = "sys/bus/pci/devices";

struct PciFunction {
  /// "0000:01:00.0"
  std::string address;
  os::Path folder;
  unsigned vendor = 0;
  unsigned device = 0;
  unsigned subsystem = 0;
  /// Class and subclass, such as 0x0302.
  unsigned kind = 0;
  /// Empty when none is bound.
  std::string driver;

  [[nodiscard]] bool is_display() const { return kind >> 8U == 0x03; }
};

/// In the order of their addresses. Without the bus's own folder, those that drivers publish.
[[nodiscard]] std::vector<PciFunction> pci_functions(const Root& root);

/// Whether it is a virtual function: a share of a card that is listed itself.
[[nodiscard]] bool is_share(const Root& root, const PciFunction& function);

/// The address of the device behind an entry such as sys/class/accel/accel0.
[[nodiscard]] std::string address_behind(const Root& root, const os::Path& entry);

/// Lower case with a four-digit domain, as sysfs has it; empty if it is not an address.
[[nodiscard]] std::string normal_address(std::string_view address);

/// "nvidia" for 0x10de; "unknown" for a maker of no GPU that is known here.
[[nodiscard]] std::string gpu_vendor(unsigned id);

}  // namespace ortwise::hardware
