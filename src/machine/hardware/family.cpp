#include "machine/hardware/family.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "machine/hardware/sysfs.hpp"
#include "support/base/text.hpp"

namespace ortwise::hardware {
namespace {

std::string class_node(const Root& root, const PciFunction& function, const char* kind,
                       const std::string& prefix, int guess) {
  const auto own = root.numbered(function.folder / kind, prefix);
  if (!own.empty()) return prefix + std::to_string(own.front());
  const os::Path folder = os::Path("sys/class") / kind;
  bool linked = false;
  for (const int number : root.numbered(folder, prefix)) {
    std::string name = prefix + std::to_string(number);
    const std::string address = address_behind(root, folder / name);
    if (address == function.address) return name;
    linked = linked || !address.empty();
  }
  return prefix + (linked ? "N" : std::to_string(guess));
}

}  // namespace

const Product* find_product(std::span<const Product> products, unsigned id) {
  const auto found = std::ranges::find_if(
      products, [&](const Product& known) { return known.first_id <= id && id <= known.last_id; });
  return found == products.end() ? nullptr : &*found;
}

Device pci_device(const PciFunction& function, const char* family, const char* vendor,
                  const char* label, std::span<const Product> products) {
  Device device{.family = family,
                .vendor = vendor,
                .name = fmt::format("{} [{:04x}:{:04x}]", label, function.vendor, function.device),
                .address = function.address,
                .driver = function.driver};
  if (const Product* product = find_product(products, function.device)) {
    device.name = product->name;
    set_memory(device, std::uint64_t{product->memory_gib} << 30U);
    device.memory_nominal = device.memory_bytes.has_value();
  }
  return device;
}

void set_memory(Device& device, std::uint64_t bytes) {
  if (bytes == 0) return;
  device.memory_bytes = bytes;
  device.memory_nominal = false;
}

void block(Device& device, std::string reason) {
  if (!device.usable) return;
  device.usable = false;
  device.reason = std::move(reason);
}

void need_driver(Device& device, std::initializer_list<std::string_view> drivers) {
  const std::string& bound = device.driver;
  if (std::ranges::count(drivers, bound) > 0) return;
  const std::string wanted =
      drivers.size() == 0 ? "its maker's" : join({drivers.begin(), drivers.end()}, " or ");
  if (bound == "vfio-pci" || bound == "pci-stub") {
    block(device, "it is reserved for virtual machines by " + bound);
  } else if (bound.empty()) {
    block(device, "no driver is bound to it; it needs " + wanted);
  } else if (drivers.size() > 0) {
    block(device, fmt::format("its driver is {}; it needs {}", bound, wanted));
  }
}

void need_node(const Root& root, Device& device, const std::string& node) {
  const Access access = root.access(node);
  if (access == Access::missing) block(device, "there is no device node " + node);
  if (access == Access::denied) block(device, "there is no permission to open " + node);
}

void claim_node(const Root& root, Device& device, const std::string& node) {
  need_node(root, device, node);
  if (device.usable) device.nodes.push_back(node);
}

std::string render_node(const Root& root, const PciFunction& function, int position) {
  return "/dev/dri/" + class_node(root, function, "drm", "renderD", 128 + position);
}

std::string accel_node(const Root& root, const PciFunction& function, int position) {
  return "/dev/accel/" + class_node(root, function, "accel", "accel", position);
}

int count_with_driver(const Devices& devices, const std::string& driver) {
  return static_cast<int>(std::ranges::count(devices, driver, &Device::driver));
}

std::string render_node_of_driver(const Root& root, std::string_view driver) {
  for (const int number : root.numbered("sys/class/drm", "renderD")) {
    const os::Path folder = fmt::format("sys/class/drm/renderD{}/device", number);
    std::string bound = field(root.text(folder / "uevent"), "DRIVER", '=');
    if (bound.empty()) bound = root.link_name(folder / "driver");
    if (bound == driver) return fmt::format("/dev/dri/renderD{}", number);
  }
  return {};
}

std::string chip_names(const Root& root) {
  std::string names;
  for (const char* file : {"sys/devices/soc0/family", "sys/firmware/devicetree/base/compatible",
                           "proc/device-tree/compatible"}) {
    names += lower(root.text(file)) + '\n';
  }
  return names;
}

bool is_software(const Adapter& adapter) {
  constexpr unsigned microsoft = 0x1414;
  // A driver that forwards to another adapter passes on its name, though not its type.
  constexpr std::array names{"llvmpipe", "lavapipe", "swiftshader", "basic render"};
  const auto named = [&](const char* name) { return contains(lower(adapter.name), name); };
  return adapter.software || adapter.vendor_id == microsoft || std::ranges::any_of(names, named);
}

}  // namespace ortwise::hardware
