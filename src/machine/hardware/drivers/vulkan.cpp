#include <fmt/core.h>

#include "machine/hardware/drivers.hpp"
#include "machine/hardware/drivers/symbol.hpp"

namespace ortwise::hardware {
namespace {

// The parts of Vulkan 1.1's structures that are read here.
using Handle = void*;
using Word = std::uint32_t;

struct ApplicationInfo {
  Word type = 0;
  const void* next = nullptr;
  const char* name = "ortwise";
  Word version = 0;
  const char* engine = nullptr;
  Word engine_version = 0;
  Word api_version = (1U << 22U) | (1U << 12U);
};

struct InstanceInfo {
  Word type = 1;
  const void* next = nullptr;
  Word flags = 0;
  const ApplicationInfo* application = nullptr;
  Word layer_count = 0;
  const void* layers = nullptr;
  Word extension_count = 0;
  const void* extensions = nullptr;
};

// A driver without VK_EXT_pci_bus_info leaves this as it is.
struct BusInfo {
  Word type = 1000212000;
  void* next = nullptr;
  Word domain = 0, bus = ~Word{0}, device = 0, function = 0;
};

struct Properties {
  Word type = 1000059001;
  void* next = nullptr;
  alignas(8) Word api_version = 0;
  Word driver_version = 0, vendor_id = 0, device_id = 0, device_type = 0;
  std::array<char, 256> name{};
  std::array<char, 1024> room_for_the_limits{};
};

struct MemoryProperties {
  struct Heap {
    std::uint64_t size;
    Word flags;
  };
  Word type_count;
  std::array<std::array<Word, 2>, 32> types;
  Word heap_count;
  std::array<Heap, 16> heaps;
};

Adapter describe(const os::Library& vulkan, Handle device) {
  constexpr Word integrated = 1;
  constexpr Word discrete = 2;
  constexpr Word device_local = 1;
  BusInfo bus;
  Properties properties{.next = &bus};
  function_in<void(Handle, Properties*)>(vulkan, "vkGetPhysicalDeviceProperties2")(device,
                                                                                   &properties);
  Adapter adapter{.name = text_in(properties.name),
                  .vendor_id = properties.vendor_id,
                  .integrated = properties.device_type == integrated};
  adapter.software = !adapter.integrated && properties.device_type != discrete;
  if (bus.bus != BusInfo().bus) {
    adapter.address =
        fmt::format("{:04x}:{:02x}:{:02x}.{:x}", bus.domain, bus.bus, bus.device, bus.function);
  }
  MemoryProperties memory{};
  function_in<void(Handle, MemoryProperties*)>(vulkan, "vkGetPhysicalDeviceMemoryProperties")(
      device, &memory);
  // Heaps can be windows onto the same memory, so they are not added up.
  for (const auto& heap : memory.heaps) {
    if ((heap.flags & device_local) == 0) continue;
    adapter.memory_bytes = std::max(adapter.memory_bytes, heap.size);
  }
  return adapter;
}

}  // namespace

DriverAnswer call_vulkan(const os::Path& library) {
  constexpr int no_compatible_driver = -9;
  const os::Library vulkan(library);
  const ApplicationInfo application;
  const InstanceInfo info{.application = &application};
  Handle instance = nullptr;
  int status = function_in<int(const InstanceInfo*, const void*, Handle*)>(
      vulkan, "vkCreateInstance")(&info, nullptr, &instance);
  if (status == no_compatible_driver) return {};
  std::array<Handle, 64> devices{};
  auto count = static_cast<Word>(devices.size());
  if (status >= 0) {
    status = function_in<int(Handle, Word*, Handle*)>(vulkan, "vkEnumeratePhysicalDevices")(
        instance, &count, devices.data());
  }
  if (status < 0) return {.problem = fmt::format("Vulkan gave error {}", status)};
  DriverAnswer answer;
  for (Word i = 0; i < count; ++i) answer.adapters.push_back(describe(vulkan, devices.at(i)));
  function_in<void(Handle, const void*)>(vulkan, "vkDestroyInstance")(instance, nullptr);
  return answer;
}

}  // namespace ortwise::hardware
