#include "hardware/pci.hpp"

#include <algorithm>
#include <system_error>

#include <fmt/core.h>

#include "base/text.hpp"
#include "hardware/sysfs.hpp"

namespace ortwise::hardware {
namespace {

using Names = std::vector<std::string>;

// An allow-list, since management chips, virtual displays and NICs look like accelerators.
struct Kind {
  std::string label;
  std::string family;
  std::string vendor;
  std::string vendor_id;
  /// A device matches by the start of its class or by its id, unless it is in `except`.
  Names classes;
  Names ids;
  Names except;
  /// Empty where the driver has no settled name; any but a placeholder then does.
  Names drivers;
};

const std::vector<Kind>& kinds() {
  static const auto& table = *new std::vector<Kind>{
      {.label = "NVIDIA GPU",
       .family = "gpu",
       .vendor = "nvidia",
       .vendor_id = "10de",
       .classes = {"0300", "0302"},
       .drivers = {"nvidia"}},
      {.label = "AMD GPU",
       .family = "gpu",
       .vendor = "amd",
       .vendor_id = "1002",
       .classes = {"03", "1200"},
       // The ES1000 and the Rage XL drive servers' consoles.
       .except = {"515e", "4752"},
       .drivers = {"amdgpu"}},
      {.label = "Intel GPU",
       .family = "gpu",
       .vendor = "intel",
       .vendor_id = "8086",
       .classes = {"03"},
       .drivers = {"i915", "xe"}},
      {.label = "Intel NPU",
       .family = "npu",
       .vendor = "intel",
       .vendor_id = "8086",
       .ids = {"7d1d", "ad1d", "643e", "b03e", "fd3e", "d71d"},
       .drivers = {"intel_vpu"}},
      {.label = "AMD XDNA NPU",
       .family = "npu",
       .vendor = "amd",
       .vendor_id = "1022",
       .ids = {"1502", "17f0", "17f1", "17f2", "17f3", "1b0a", "1b0b", "1b0c"},
       .drivers = {"amdxdna"}},
      {.label = "Huawei Ascend",
       .family = "npu",
       .vendor = "huawei",
       .vendor_id = "19e5",
       .classes = {"1200"}},
  };
  return table;
}

bool has(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

// "10de" for a file that holds "0x10de".
std::string read_hex(const os::Path& file) {
  const std::string text = lower(read_text(file));
  return text.starts_with("0x") ? text.substr(2) : text;
}

bool matches(const Kind& kind, const std::string& id, const std::string& device_class) {
  const auto begins = [&](const std::string& start) { return device_class.starts_with(start); };
  return !has(kind.except, id) && (has(kind.ids, id) || std::ranges::any_of(kind.classes, begins));
}

// Empty if `driver` suits.
std::string driver_problem(const Kind& kind, const std::string& driver) {
  if (driver == "vfio-pci" || driver == "pci-stub") {
    return fmt::format("it is reserved for virtual machines by {}", driver);
  }
  if (kind.drivers.empty() ? !driver.empty() : has(kind.drivers, driver)) return {};
  const std::string wanted = kind.drivers.empty() ? "its maker's" : join(kind.drivers, " or ");
  if (driver.empty()) return "no driver is bound to it; it needs " + wanted;
  return fmt::format("its driver is {}; it needs {}", driver, wanted);
}

PciAccelerator describe(const Kind& kind, const std::string& device_id, const os::Path& root,
                        const std::string& address) {
  const os::Path folder = root / pci_folder / address;
  std::error_code unbound;
  const std::string driver = read_symlink(folder / "driver", unbound).filename().string();
  const std::string id = kind.vendor_id + ':' + device_id;
  const std::string problem = driver_problem(kind, driver);

  // Only these two drivers publish a card's name.
  std::string name = read_text(folder / "product_name");
  if (driver == "nvidia") {
    name = field(read_text(root / "proc/driver/nvidia/gpus" / address / "information"), "Model");
  }
  if (name.empty() || name == "Unknown") name = fmt::format("{} [{}]", kind.label, id);
  return {.device = {.family = kind.family,
                     .vendor = kind.vendor,
                     .name = name,
                     .address = address,
                     .usable = problem.empty(),
                     .reason = problem},
          .id = id,
          .driver = driver};
}

}  // namespace

std::vector<PciAccelerator> pci_accelerators(const os::Path& root) {
  std::vector<PciAccelerator> found;
  for (const std::string& address : names_in(root / pci_folder)) {
    const os::Path folder = root / pci_folder / address;
    const std::string vendor_id = read_hex(folder / "vendor");
    if (std::ranges::count(kinds(), vendor_id, &Kind::vendor_id) == 0) continue;
    const std::string id = read_hex(folder / "device");
    const std::string device_class = read_hex(folder / "class");
    const auto kind = std::ranges::find_if(kinds(), [&](const Kind& known) {
      return known.vendor_id == vendor_id && matches(known, id, device_class);
    });
    // A virtual function is a share of a card that is already listed.
    if (kind == kinds().end() || is_present(folder / "physfn")) continue;
    found.push_back(describe(*kind, id, root, address));
  }
  return found;
}

}  // namespace ortwise::hardware
