#include "machine/hardware/family.hpp"

namespace ortwise::hardware {

Devices windows_adapters(const Scan& scan) {
  // DXGI does not say what is integrated, but such a GPU has little memory set aside for it.
  constexpr std::uint64_t largest_carve_out = std::uint64_t{512} << 20U;
  const DriverAnswer answer = scan.ask(Driver::dxgi).value_or(DriverAnswer());
  Devices devices;
  for (std::size_t i = 0; i < answer.adapters.size(); ++i) {
    const Adapter& adapter = answer.adapters[i];
    const std::string vendor = gpu_vendor(adapter.vendor_id);
    // Hypervisors' displays are adapters too.
    if (is_software(adapter) || vendor == "unknown") continue;
    Device device{.family = "gpu",
                  .vendor = vendor,
                  .name = adapter.name,
                  .integrated = adapter.memory_bytes <= largest_carve_out,
                  .driver = "dxgi",
                  .ordinal = static_cast<int>(i)};
    if (!device.integrated) set_memory(device, adapter.memory_bytes);
    devices.push_back(std::move(device));
  }
  return devices;
}

}  // namespace ortwise::hardware
