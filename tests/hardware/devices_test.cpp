// What the command cannot show. The Linux families are in tests/cli/test_devices.py.
#include <utility>

#include <gmock/gmock.h>

#include "machine/hardware/devices.hpp"
#include "support/os/system.hpp"
#include "support/support.hpp"

namespace ortwise::test {
namespace {

using hardware::Adapter;
using hardware::Driver;
using hardware::DriverAnswer;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Path bus = "sys/bus/pci/devices";
constexpr std::uint64_t gib = 1U << 30U;

void plug(const std::string& address, const std::string& id, const std::string& driver) {
  write_file(bus / address / "uevent", "DRIVER=" + driver + "\nPCI_CLASS=30000\nPCI_ID=" + id);
}

// The host in the scratch folder, where only that driver answers.
Host detect(const char* platform, Driver driver = Driver::nvml, const DriverAnswer& answer = {}) {
  Host host{.platform = platform};
  hardware::detect_devices(scratch(), host, [&](Driver asked) {
    return asked == driver ? std::optional(answer) : std::nullopt;
  });
  return host;
}

std::vector<std::string> summary(const Host& host) {
  std::vector<std::string> lines;
  for (const Device& device : *host.devices) {
    lines.push_back(device.vendor + ' ' + device.family + ' ' +
                    (device.memory_bytes ? std::to_string(*device.memory_bytes / gib) : "?") +
                    (device.integrated ? " integrated" : "") + (device.usable ? "" : " unusable"));
    for (const std::string& token : device.providers) lines.back() += ' ' + token;
  }
  return lines;
}

TEST(Devices, ReadsWhatDxgiSays) {
  const Host host = detect("windows", Driver::dxgi,
                           {{{.name = "Basic Render Driver", .vendor_id = 0x1414},
                             {.name = "UHD", .vendor_id = 0x8086, .memory_bytes = gib / 8},
                             {.name = "VMware SVGA 3D", .vendor_id = 0x15ad},
                             {.name = "Radeon", .vendor_id = 0x1002, .memory_bytes = 16 * gib}}});
  ASSERT_THAT(summary(host), ElementsAre("intel gpu ? integrated openvino directml webgpu",
                                         "amd gpu 16 migraphx rocm directml webgpu"));
  EXPECT_EQ(host.devices->back().ordinal, 3);
  EXPECT_FALSE(host.devices_complete);
}

TEST(Devices, ReadsWhatMetalSays) {
  const DriverAnswer answer{{{.name = "Apple M2", .memory_bytes = 10 * gib, .integrated = true},
                             {.name = "AMD Radeon Pro", .memory_bytes = 4 * gib},
                             {.neural_engine = true}}};
  EXPECT_THAT(summary(detect("darwin", Driver::metal, answer)),
              ElementsAre("apple gpu 10 integrated coreml webgpu", "amd gpu 4 coreml webgpu",
                          "apple npu ? integrated coreml"));
}

TEST(Devices, LetVulkanAddToWhatTheFilesSay) {
  plug("0000:01:00.0", "10DE:2684", "nouveau");
  plug("0000:03:00.0", "8086:56A0", "i915");
  const DriverAnswer answer{
      {{.vendor_id = 0x8086, .address = "0000:03:00.0", .memory_bytes = 16 * gib},
       {.vendor_id = 0x10de, .address = "0000:01:00.0", .memory_bytes = 24 * gib},
       {.name = "PowerVR", .vendor_id = 0x1010, .memory_bytes = gib, .integrated = true},
       {.name = "Virtio-GPU Venus (llvmpipe)", .vendor_id = 0x8086},
       {.software = true}}};
  EXPECT_THAT(summary(detect("linux", Driver::vulkan, answer)),
              ElementsAre("nvidia gpu ? unusable webgpu", "intel gpu ? unusable openvino webgpu"));
  write_file("dev/dri/renderD128", "");
  EXPECT_THAT(summary(detect("linux", Driver::vulkan, answer)),
              ElementsAre("nvidia gpu 24 webgpu", "intel gpu 16 openvino webgpu",
                          "imagination gpu ? integrated webgpu"));
}

TEST(Devices, DoNotIncludeRealSoftwareVulkan) {
  os::set_variable("VK_ICD_FILENAMES", fetched("vulkan/icd.json"));
  os::set_variable("XDG_RUNTIME_DIR", scratch());
  const DriverAnswer answer = hardware::call_vulkan(fetched("vulkan/libvulkan.so.1"));
  ASSERT_EQ(answer.adapters.size(), 1U) << answer.problem;
  const Adapter& adapter = answer.adapters.front();
  EXPECT_THAT(adapter.name, HasSubstr("llvmpipe"));
  EXPECT_TRUE(adapter.software);
  EXPECT_GT(adapter.memory_bytes, 0U);
  write_file("dev/dri/renderD128", "");
  EXPECT_THAT(summary(detect("linux", Driver::vulkan, answer)), IsEmpty());
}

TEST(Devices, JoinNvmlWithTheFiles) {
  plug("0000:01:00.0", "10DE:20B2", "nvidia");
  write_file("dev/nvidiactl", "");
  write_file("dev/nvidia0", "");
  write_file("proc/driver/nvidia-caps/mig-minors", "gpu0/gi2/access 21\ngpu0/gi2/ci0/access 22\n");
  EXPECT_TRUE(detect("linux").devices->at(0).memory_nominal);

  const Adapter card{.address = "0000:01:00.0",
                     .memory_bytes = 79 * gib,
                     .minor_number = 0,
                     .mig = true,
                     .slices = {{.name = "A100 MIG 3g.40gb", .gpu_instance = 2}}};
  const Host host = detect("linux", Driver::nvml, {{card}});
  ASSERT_THAT(summary(host), ElementsAre("nvidia gpu 79 cuda tensorrt nvrtx webgpu"));
  EXPECT_THAT(host.devices->at(0).parts.at(0).nodes,
              ElementsAre("/dev/nvidia0", "/dev/nvidia-caps/nvidia-cap21",
                          "/dev/nvidia-caps/nvidia-cap22"));
  EXPECT_EQ(detect("linux", Driver::nvml, {.problem = "odd", .fatal = true}).devices->at(0).reason,
            "odd");
}

TEST(Devices, CountAJetsonOnce) {
  write_file("etc/nv_tegra_release", "# R36");
  EXPECT_THAT(detect("linux").devices->at(0).reason, HasSubstr("nvgpu"));
  write_file("dev/nvhost-gpu", "");
  EXPECT_EQ(detect("linux", Driver::nvml, {{{.name = "Orin (nvgpu)"}}}).devices->size(), 1U);
  remove(scratch() / "dev/nvhost-gpu");
  plug("0000:01:00.0", "10DE:2B00", "nvidia");
  EXPECT_EQ(detect("linux").devices->size(), 1U);
}

TEST(Devices, AreIncompleteWhereTheFilesCannotTell) {
  EXPECT_FALSE(detect("linux").devices_complete);
  plug("0000:00:02.0", "1234:1111", "bochs");
  EXPECT_TRUE(detect("linux").devices_complete);
  for (const char* node : {"dev/dxg", "dev/nvidiactl", "dev/kfd"}) {
    const Path file = write_file(node, "");
    EXPECT_FALSE(detect("linux").devices_complete) << node;
    remove(file);
  }
}

TEST(DriverIdentity, ChangesWithDevicesDriversAndVisibility) {
  std::string last = hardware::driver_identity(scratch());
  const auto changed = [&] {
    const std::string before = std::exchange(last, hardware::driver_identity(scratch()));
    return before != last;
  };
  plug("0000:01:00.0", "10DE:2330", "nvidia");
  EXPECT_TRUE(changed());
  write_file("sys/module/nvidia/version", "580.65.06\n");
  EXPECT_TRUE(changed());
  os::set_variable("CUDA_VISIBLE_DEVICES", "7,6");
  EXPECT_TRUE(changed());
  os::set_variable("CUDA_VISIBLE_DEVICES", "");
  EXPECT_TRUE(changed());
  EXPECT_THAT(hardware::visibility(), HasSubstr("CUDA_VISIBLE_DEVICES=\n"));
  rename(scratch() / bus / "0000:01:00.0", scratch() / bus / "0001:00:00.0");
  EXPECT_FALSE(changed());
}

}  // namespace
}  // namespace ortwise::test
