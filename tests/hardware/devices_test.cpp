#include <utility>

#include <gmock/gmock.h>

#include "hardware/devices.hpp"
#include "os/system.hpp"
#include "support/support.hpp"

namespace ortwise::test {
namespace {

using namespace std::string_literals;
using hardware::detect_devices;
using hardware::driver_identity;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Path bus = "sys/bus/pci/devices";

void plug(const std::string& address, const std::string& id, const std::string& device_class,
          const std::string& driver = "") {
  write_file(bus / address / "vendor", "0x" + id.substr(0, 4) + '\n');
  write_file(bus / address / "device", "0x" + id.substr(5) + '\n');
  write_file(bus / address / "class", "0x" + device_class + "00\n");
  if (!driver.empty())
    create_symlink("../../drivers/" + driver, scratch() / bus / address / "driver");
}

// "vendor family", and the reason for one that is not usable.
std::vector<std::string> found(const Path& root = scratch()) {
  const std::vector<Device> devices = detect_devices(root).value();
  std::vector<std::string> lines;
  for (const Device& device : devices) {
    EXPECT_EQ(device.usable, device.reason.empty());
    lines.push_back(device.vendor + ' ' + device.family + (device.usable ? "" : ": ") +
                    device.reason);
  }
  return lines;
}

TEST(Devices, KnowsEachFamilyOnPci) {
  plug("0000:00:02.0", "8086:7d55", "0300", "i915");
  plug("0000:00:0b.0", "8086:7d1d", "1200", "intel_vpu");
  plug("0000:01:00.0", "10de:2330", "0302", "nvidia");
  plug("0000:02:00.0", "1002:74a1", "1200", "amdgpu");
  plug("0000:03:00.1", "1022:17f0", "1180", "amdxdna");
  plug("10000:04:00.0", "19e5:d801", "1200", "devdrv_device_driver");
  write_file("proc/driver/nvidia/gpus/0000:01:00.0/information",
             "Model: \t\t NVIDIA H100\nIRQ: 9\n");
  EXPECT_THAT(found(), ElementsAre("intel gpu", "intel npu", "nvidia gpu", "amd gpu", "amd npu",
                                   "huawei npu"));
  const std::vector<Device> devices = detect_devices(scratch()).value();
  EXPECT_EQ(devices[0].name, "Intel GPU [8086:7d55]");
  EXPECT_EQ(devices[2].name, "NVIDIA H100");
  EXPECT_EQ(devices[5].address, "10000:04:00.0");
}

TEST(Devices, LeavesOutWhatOnlyLooksLikeAnAccelerator) {
  plug("aspeed", "1a03:2000", "0300", "ast");
  plug("ati-console", "1002:515e", "0300", "radeon");
  plug("huawei-console", "19e5:1711", "0300", "hibmc-drm");
  plug("virtio", "1af4:1050", "0300", "virtio-pci");
  plug("nvswitch", "10de:22a3", "0680", "nvidia-nvswitch");
  plug("gpu-audio", "10de:1aef", "0403", "snd_hda_intel");
  plug("gna", "8086:464f", "0880");
  plug("qemu-test", "1b36:0005", "1200");
  plug("virtual-function", "8086:56c0", "0380", "i915");
  write_file(bus / "virtual-function/physfn/vendor", "0x8086");
  write_file(bus / "garbled/vendor", "0x10de");
  EXPECT_THAT(found(), IsEmpty());
}

TEST(Devices, SaysWhyADriverDoesNotSuit) {
  plug("1", "10de:2684", "0300", "nouveau");
  plug("2", "8086:56a0", "0300");
  plug("3", "19e5:d802", "1200", "vfio-pci");
  EXPECT_THAT(found(), ElementsAre("nvidia gpu: its driver is nouveau; it needs nvidia",
                                   "intel gpu: no driver is bound to it; it needs i915 or xe",
                                   "huawei npu: it is reserved for virtual machines by vfio-pci"));
}

TEST(Devices, KnowsChipsWithoutPci) {
  write_file("jetson/sys/devices/soc0/family", "Tegra\n");
  EXPECT_THAT(found(scratch() / "jetson"), ElementsAre(HasSubstr("nvidia gpu: its driver, nvgpu")));
  write_file("jetson/dev/nvhost-gpu", "");
  EXPECT_THAT(found(scratch() / "jetson"), ElementsAre("nvidia gpu"));

  write_file("rock/proc/device-tree/compatible", "radxa,rock-5b\0rockchip,rk3588\0"s);
  EXPECT_THAT(found(scratch() / "rock"), ElementsAre(HasSubstr("rockchip npu: its driver")));
  write_file("rock/sys/bus/platform/drivers/RKNPU/bind", "");
  EXPECT_THAT(found(scratch() / "rock"), ElementsAre("rockchip npu"));

  write_file("dev/fastrpc-adsp", "");
  EXPECT_FALSE(detect_devices(scratch()));
  for (const char* node : {"dev/fastrpc-cdsp", "dev/fastrpc-cdsp-secure", "dev/galcore"}) {
    write_file(node, "");
  }
  EXPECT_THAT(found(), ElementsAre("qualcomm npu", "verisilicon npu"));
}

TEST(Devices, CountsAJetsonOnPciOnce) {
  write_file("etc/nv_tegra_release", "# R38");
  plug("0000:01:00.0", "10de:2b00", "0302", "nvidia");
  EXPECT_THAT(found(), ElementsAre("nvidia gpu"));
}

TEST(Devices, AreUnknownWhereTheFilesCannotTell) {
  EXPECT_FALSE(detect_devices(scratch()));
  plug("0000:00:00.0", "8086:1237", "0600");
  EXPECT_TRUE(detect_devices(scratch()));
  for (const char* node : {"dev/dxg", "dev/nvidiactl", "dev/kfd"}) {
    const Path file = write_file(node, "");
    EXPECT_FALSE(detect_devices(scratch())) << node;
    remove(file);
  }
}

TEST(DriverIdentity, ChangesWithDevicesDriversAndVisibility) {
  std::string last = driver_identity(scratch());
  const auto changed = [&] {
    const std::string before = std::exchange(last, driver_identity(scratch()));
    return before != last;
  };
  plug("0000:01:00.0", "10de:2330", "0302", "nvidia");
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
