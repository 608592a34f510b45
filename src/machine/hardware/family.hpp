#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ortwise/host.hpp>

#include "machine/hardware/drivers.hpp"
#include "machine/hardware/pci.hpp"
#include "machine/hardware/root.hpp"

// Each file in families/ finds one kind of device. They match by allow-list, since management
// chips, virtual displays and network cards look much like accelerators.
namespace ortwise::hardware {

using Devices = std::vector<Device>;

struct Scan {
  const Root& root;
  std::vector<PciFunction> pci;
  /// Never null.
  AskDriver ask;
};

[[nodiscard]] Devices nvidia_gpus(const Scan& scan);
[[nodiscard]] Devices amd_gpus(const Scan& scan);
[[nodiscard]] Devices amd_npus(const Scan& scan);
[[nodiscard]] Devices intel_gpus(const Scan& scan);
[[nodiscard]] Devices intel_npus(const Scan& scan);
[[nodiscard]] Devices google_tpus(const Scan& scan);
[[nodiscard]] Devices gaudi_cards(const Scan& scan);
[[nodiscard]] Devices neuron_chips(const Scan& scan);
[[nodiscard]] Devices ascend_npus(const Scan& scan);
[[nodiscard]] Devices qualcomm_devices(const Scan& scan);
[[nodiscard]] Devices rockchip_npus(const Scan& scan);
[[nodiscard]] Devices embedded_devices(const Scan& scan);
[[nodiscard]] Devices apple_devices(const Scan& scan);
[[nodiscard]] Devices windows_adapters(const Scan& scan);
/// Vulkan sees the other families' GPUs too, so it adds to their list.
void add_vulkan_gpus(const Scan& scan, Devices& devices);

/// A run of PCI device ids.
struct Product {
  unsigned first_id;
  unsigned last_id;
  const char* name;
  /// 0 where it varies or is not known.
  unsigned memory_gib = 0;
};

/// Null if it is not among them.
[[nodiscard]] const Product* find_product(std::span<const Product> products, unsigned id);

/// Named after its product, or else by `label` and its ids.
[[nodiscard]] Device pci_device(const PciFunction& function, const char* family, const char* vendor,
                                const char* label, std::span<const Product> products = {});

/// Takes a driver's figure over a nominal one. 0 is no figure.
void set_memory(Device& device, std::uint64_t bytes);

// The checks of usability. A device keeps the first reason that it is given.

void block(Device& device, std::string reason);
/// With no `drivers`, any but a placeholder will do.
void need_driver(Device& device, std::initializer_list<std::string_view> drivers);
/// Needs a node that the driver's devices share.
void need_node(const Root& root, Device& device, const std::string& node);
/// Needs a node that is this device's alone, and adds it to `nodes`.
void claim_node(const Root& root, Device& device, const std::string& node);

/// The function's node under /dev/dri or /dev/accel. Where sysfs links no node to any device, the
/// kernel's numbering is assumed: `position` counts the devices with that driver before this one.
[[nodiscard]] std::string render_node(const Root& root, const PciFunction& function, int position);
[[nodiscard]] std::string accel_node(const Root& root, const PciFunction& function, int position);
[[nodiscard]] int count_with_driver(const Devices& devices, const std::string& driver);

/// The render node of a device that is not on PCI; empty if none has that driver.
[[nodiscard]] std::string render_node_of_driver(const Root& root, std::string_view driver);

/// The names that the firmware gives the board and its chip, in lower case and run together.
[[nodiscard]] std::string chip_names(const Root& root);

/// Whether a graphics driver's adapter is a CPU in disguise.
[[nodiscard]] bool is_software(const Adapter& adapter);

}  // namespace ortwise::hardware
