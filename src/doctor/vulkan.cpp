#include <algorithm>

#include "doctor/checks.hpp"
#include "machine/hardware/family.hpp"
#include "machine/host/drivers.hpp"

namespace ortwise::doctor_checks {

Findings check_vulkan(const Setup& setup) {
  // Elsewhere WebGPU stands on Direct3D or Metal.
  if (setup.machine.host.platform != "linux") return {};
  const auto answer = host::ask_driver(hardware::Driver::vulkan, setup.cache);
  if (!answer || answer->adapters.empty()) return {};
  if (!std::ranges::all_of(answer->adapters, hardware::is_software)) return {};
  Finding finding{.severity = Severity::warning,
                  .code = "software-vulkan",
                  .provider = "webgpu",
                  .summary = "Vulkan has only a software adapter, which runs on the CPU and slowly",
                  .remedy =
                      "install the GPU's Vulkan driver, and see that VK_DRIVER_FILES and "
                      "VK_ICD_FILENAMES do not hide it; without a GPU, use the cpu provider"};
  for (const hardware::Adapter& adapter : answer->adapters)
    finding.evidence.push_back(adapter.name);
  return {finding};
}

}  // namespace ortwise::doctor_checks
