#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/os/files.hpp"

// What only a driver's library can tell. Such a call may hang or crash, so the functions that
// make one belong in a worker; detection gets their answers as plain data.
namespace ortwise::hardware {

enum class Driver { nvml, cuda, vulkan, dxgi, metal };

/// A MIG slice.
struct Slice {
  std::string name;
  std::string uuid;
  std::uint64_t memory_bytes = 0;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

/// One device, in a driver's words. What it does not say stays empty or 0.
struct Adapter {
  std::string name;
  unsigned vendor_id = 0;
  std::string address;
  std::string uuid;
  std::uint64_t memory_bytes = 0;
  bool integrated = false;
  /// The driver admits that it is not hardware.
  bool software = false;
  bool neural_engine = false;
  /// The N of /dev/nvidiaN; negative when unknown.
  int minor_number = -1;
  bool mig = false;
  std::vector<Slice> slices;
};

struct DriverAnswer {
  /// In the driver's own order.
  std::vector<Adapter> adapters;
  /// What went wrong, if anything did.
  std::string problem;
  /// Whether that problem keeps every device of this driver from working.
  bool fatal = false;
};

/// Unset when the library is not installed or cannot be asked.
using AskDriver = std::function<std::optional<DriverAnswer>(Driver)>;

/// Empty if it is not installed. Loads nothing.
[[nodiscard]] os::Path find_driver_library(Driver driver);

/// These load `library` and call it. They throw std::runtime_error if it does not load.
[[nodiscard]] DriverAnswer call_driver(Driver driver, const os::Path& library);
[[nodiscard]] DriverAnswer call_nvml(const os::Path& library);
[[nodiscard]] DriverAnswer call_cuda(const os::Path& library);
[[nodiscard]] DriverAnswer call_vulkan(const os::Path& library);
[[nodiscard]] DriverAnswer call_dxgi(const os::Path& library);
[[nodiscard]] DriverAnswer call_metal(const os::Path& library);

}  // namespace ortwise::hardware
