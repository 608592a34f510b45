#include "machine/hardware/drivers.hpp"
#include "support/os/library.hpp"
#include "support/os/system.hpp"

namespace ortwise::hardware {
namespace {

const char* linux_name(Driver driver) {
  switch (driver) {
    case Driver::nvml: return "libnvidia-ml.so.1";
    case Driver::cuda: return "libcuda.so.1";
    case Driver::vulkan: return "libvulkan.so.1";
    default: return nullptr;
  }
}

}  // namespace

os::Path find_driver_library(Driver driver) {
  // These two are part of their systems, and on macOS not even files.
  if (os::platform() == "windows") return driver == Driver::dxgi ? "dxgi.dll" : "";
  if (os::platform() == "darwin") {
    return driver == Driver::metal ? "/System/Library/Frameworks/Metal.framework/Metal" : "";
  }
  const char* name = linux_name(driver);
  if (name == nullptr) return {};
  std::vector<os::Path> folders = os::system_library_folders();
  folders.emplace_back("/usr/lib/wsl/lib");
  for (const os::Path& folder : folders) {
    if (os::stamp(folder / name)) return folder / name;
  }
  return {};
}

DriverAnswer call_driver(Driver driver, const os::Path& library) {
  switch (driver) {
    case Driver::nvml: return call_nvml(library);
    case Driver::cuda: return call_cuda(library);
    case Driver::vulkan: return call_vulkan(library);
#ifdef _WIN32
    case Driver::dxgi: return call_dxgi(library);
#endif
#ifdef __APPLE__
    case Driver::metal: return call_metal(library);
#endif
    default: return {.problem = "that driver does not exist on this platform"};
  }
}

}  // namespace ortwise::hardware
