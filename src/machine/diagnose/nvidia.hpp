#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/diagnose/loader.hpp"
#include "machine/hardware/root.hpp"

// What is known of NVIDIA's libraries by their names.
namespace ortwise::diagnose {

/// "libcudnn.so.9" and "cudnn64_9.dll" both have the stem "cudnn" and the major version 9.
struct VersionedName {
  std::string stem;
  int major = 0;
};

[[nodiscard]] std::optional<VersionedName> versioned_name(const std::string& file_name);

/// "cuDNN 9"; empty for a library that is not one of CUDA's or TensorRT's.
[[nodiscard]] std::string product_of(const std::string& file_name);
/// pip's requirement for that library, for CUDA `cuda`; empty if there is none.
[[nodiscard]] std::string package_of(const std::string& file_name, int cuda);

/// The major version of CUDA that these were built for; 0 if they are not CUDA's.
[[nodiscard]] int cuda_major(const std::vector<Dependency>& dependencies);

[[nodiscard]] bool is_driver_library(const std::string& file_name);
/// Whether that libcuda is the toolkit's, which is only for linking against.
[[nodiscard]] bool is_driver_stub(const os::Path& file);

/// The first driver release that runs that CUDA; 0 if it is not known.
[[nodiscard]] int oldest_driver_for(int cuda);
/// "NVIDIA driver 580 or newer"
[[nodiscard]] std::string driver_for(int cuda);
/// Such as "535.104.05"; empty if it is not known. `libcuda` may be empty.
[[nodiscard]] std::string driver_release(const hardware::Root& root, const os::Path& libcuda);

}  // namespace ortwise::diagnose
