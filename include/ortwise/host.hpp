#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ortwise/runtime.hpp>

namespace ortwise {

struct CpuBudget {
  /// Logical CPUs in the affinity mask.
  int allowed = 1;
  /// The physical cores that those belong to.
  int cores = 1;
  /// The cgroup's CPU limit, in CPUs.
  std::optional<double> quota;
  /// The machine's memory or the cgroup's limit, whichever is less.
  std::optional<std::uint64_t> memory_bytes;
};

/// An accelerator: one physical card or chip.
struct Device {
  /// "gpu", "npu", "tpu" or "asic".
  std::string family;
  /// In lower case: "nvidia", "amd", "intel", "apple", "qualcomm", "huawei", "rockchip", ...
  std::string vendor;
  std::string name;
  std::string address;
  bool usable = true;
  /// Why it is not usable.
  std::string reason;
};

/// What a machine offers, as plain data.
struct Host {
  /// "linux", "darwin", "windows", "android" or "ios".
  std::string platform;
  /// "x86_64", "aarch64", ...; empty when unknown.
  std::string arch;
  /// ONNX Runtime's names for the providers of all runtimes and plugins.
  std::vector<std::string> available_providers;
  CpuBudget cpu;
  /// Unset when unknown; a listed provider is then taken at its word.
  std::optional<std::vector<Device>> devices;
};

/// This machine. Throws if it has no ONNX Runtime.
Host detect_host(const RuntimeSearch& search = {});

/// Another machine, from a host file (docs/choosing.md).
Host read_host(const std::filesystem::path& file);

}  // namespace ortwise
