#include "machine/hardware/family.hpp"
#include "support/base/text.hpp"

namespace ortwise::hardware {

Devices apple_devices(const Scan& scan) {
  const DriverAnswer answer = scan.ask(Driver::metal).value_or(DriverAnswer());
  Devices devices;
  for (const Adapter& adapter : answer.adapters) {
    Device device{.family = adapter.neural_engine ? "npu" : "gpu",
                  .vendor = "apple",
                  .name = adapter.neural_engine ? "Apple Neural Engine" : adapter.name,
                  .integrated = adapter.neural_engine || adapter.integrated,
                  .driver = adapter.neural_engine ? "coreml" : "metal"};
    // Metal gives no vendor, but the GPUs of Intel Macs begin with theirs.
    for (const char* vendor : {"amd", "intel", "nvidia"}) {
      if (lower(adapter.name).starts_with(vendor)) device.vendor = vendor;
    }
    set_memory(device, adapter.memory_bytes);
    devices.push_back(std::move(device));
  }
  return devices;
}

}  // namespace ortwise::hardware
