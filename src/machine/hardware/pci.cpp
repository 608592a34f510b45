#include "machine/hardware/pci.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "machine/hardware/sysfs.hpp"
#include "support/base/text.hpp"

namespace ortwise::hardware {
namespace {

// `uevent` says in one read what five files do, but recordings may have either.
void read_function(const Root& root, const os::Path& folder, const std::string& address,
                   std::vector<PciFunction>& functions) {
  const std::string event = root.text(folder / "uevent");
  const auto number = [&](const char* key, std::size_t half, const char* file) {
    const auto words = split(field(event, key, '='), ':');
    const std::string text = half < words.size() ? words[half] : root.text(folder / file);
    const auto value = parse_unsigned(text, 16);
    if (!value && !text.empty()) root.warn(fmt::format("the {} of {} is garbled", file, address));
    return static_cast<unsigned>(value.value_or(0));
  };
  PciFunction function{.address = address,
                       .folder = folder,
                       .vendor = number("PCI_ID", 0, "vendor"),
                       .device = number("PCI_ID", 1, "device"),
                       .subsystem = number("PCI_SUBSYS_ID", 1, "subsystem_device"),
                       .kind = number("PCI_CLASS", 0, "class") >> 8U,
                       .driver = field(event, "DRIVER", '=')};
  if (function.vendor == 0 || function.device == 0) {
    root.warn(fmt::format("the PCI device {} is passed over: its ids are missing", address));
    return;
  }
  if (function.driver.empty()) function.driver = root.link_name(folder / "driver");
  functions.push_back(std::move(function));
}

}  // namespace

std::vector<PciFunction> pci_functions(const Root& root) {
  std::vector<PciFunction> functions;
  for (const std::string& address : root.names(pci_folder)) {
    read_function(root, os::Path(pci_folder) / address, address, functions);
  }
  if (functions.empty()) {
    for (const os::Path folder : {"sys/class/drm", "sys/class/accel"}) {
      for (const std::string& name : root.names(folder)) {
        const std::string address = address_behind(root, folder / name);
        if (address.empty() || std::ranges::count(functions, address, &PciFunction::address) > 0) {
          continue;
        }
        read_function(root, folder / name / "device", address, functions);
      }
    }
  }
  // Some domains have five digits.
  std::ranges::sort(functions, {}, [](const PciFunction& function) {
    return std::pair(function.address.size(), std::string_view(function.address));
  });
  return functions;
}

bool is_share(const Root& root, const PciFunction& function) {
  return root.has(function.folder / "physfn");
}

std::string address_behind(const Root& root, const os::Path& entry) {
  const std::string named = field(root.text(entry / "device/uevent"), "PCI_SLOT_NAME", '=');
  return normal_address(named.empty() ? root.link_name(entry / "device") : named);
}

std::string normal_address(std::string_view address) {
  const auto words = split(address, ':');
  const auto domain = words.size() == 3 ? parse_unsigned(words[0], 16) : std::nullopt;
  return domain ? lower(fmt::format("{:04x}:{}:{}", *domain, words[1], words[2])) : "";
}

std::string gpu_vendor(unsigned id) {
  switch (id) {
    case 0x1002: return "amd";
    case 0x1010: return "imagination";
    case 0x106b: return "apple";
    case 0x10de: return "nvidia";
    case 0x13b5: return "arm";
    case 0x14e4: return "broadcom";
    case 0x8086: return "intel";
    // The last is "QCOM", as Windows gives it.
    case 0x17cb:
    case 0x5143:
    case 0x4d4f4351: return "qualcomm";
    default: return "unknown";
  }
}

}  // namespace ortwise::hardware
