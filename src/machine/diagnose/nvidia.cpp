#include "machine/diagnose/nvidia.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "machine/hardware/surroundings.hpp"
#include "support/base/text.hpp"
#include "support/os/paths.hpp"

namespace ortwise::diagnose {
namespace {

struct Product {
  std::string_view stem;
  const char* name;
  const char* package;
};

constexpr auto products = std::to_array<Product>({
    {"cudart", "CUDA", "nvidia-cuda-runtime"},
    {"cublas", "cuBLAS", "nvidia-cublas"},
    {"curand", "cuRAND", "nvidia-curand"},
    {"cufft", "cuFFT", "nvidia-cufft"},
    {"nvrtc", "NVRTC", "nvidia-cuda-nvrtc"},
    {"nvjitlink", "nvJitLink", "nvidia-nvjitlink"},
    {"cudnn", "cuDNN", "nvidia-cudnn"},
    {"nvinfer", "TensorRT", "tensorrt"},
    {"nvonnxparser", "TensorRT", "tensorrt"},
});

const Product* find_product(const std::optional<VersionedName>& name) {
  const auto found = std::ranges::find_if(
      products, [&](const Product& known) { return name && name->stem.starts_with(known.stem); });
  return found == products.end() ? nullptr : &*found;
}

}  // namespace

std::optional<VersionedName> versioned_name(const std::string& file_name) {
  const std::string name = lower(file_name);
  const bool is_dll = name.ends_with(".dll");
  if (!is_dll && !name.starts_with("lib")) return std::nullopt;
  std::size_t end = is_dll ? name.find("64_") : name.find(".so.");
  std::size_t digits = end + (is_dll ? 3 : 4);
  if (is_dll && end == std::string::npos) {
    end = name.rfind('_');
    digits = end + 1;
  }
  if (end == std::string::npos) return std::nullopt;
  auto major = parse_integer(name.substr(digits, name.find_first_of("._", digits) - digits));
  if (!major || *major > 9999) return std::nullopt;
  // cudart64_110.dll and nvrtc64_120_0.dll add the minor version.
  if (is_dll && *major >= 100) *major /= 10;
  return VersionedName{is_dll ? name.substr(0, end) : name.substr(3, end - 3),
                       static_cast<int>(*major)};
}

std::string product_of(const std::string& file_name) {
  const auto name = versioned_name(file_name);
  const Product* product = find_product(name);
  return product == nullptr ? "" : fmt::format("{} {}", product->name, name->major);
}

std::string package_of(const std::string& file_name, int cuda) {
  const auto name = versioned_name(file_name);
  const Product* product = find_product(name);
  if (product == nullptr || cuda == 0) return {};
  // From CUDA 13 on, the toolkit's own packages no longer name the release.
  const bool in_toolkit = product->stem != "cudnn" && product->package != std::string("tensorrt");
  const std::string suffix = in_toolkit && cuda >= 13 ? "" : fmt::format("-cu{}", cuda);
  return fmt::format("'{}{}=={}.*'", product->package, suffix, name->major);
}

int cuda_major(const std::vector<Dependency>& dependencies) {
  for (const Dependency& dependency : dependencies) {
    const auto name = versioned_name(dependency.name);
    if (name && (name->stem == "cudart" || name->stem.starts_with("cublas"))) return name->major;
  }
  return 0;
}

bool is_driver_library(const std::string& file_name) {
  return file_name == "libcuda.so.1" || lower(file_name) == "nvcuda.dll";
}

bool is_driver_stub(const os::Path& file) {
  std::error_code ignored;
  if (os::real_path(file, ignored).parent_path().filename() == "stubs") return true;
  // A copy is told by the name of its one source file. A driver has tens of megabytes.
  constexpr std::uint64_t largest_stub = std::uint64_t{1} << 20U;
  using namespace std::string_view_literals;
  return os::stamp(file).value_or(os::FileStamp{}).size < largest_stub &&
         contains(os::try_read_file(file).value_or(""), "\0stub.c\0"sv);
}

int oldest_driver_for(int cuda) {
  switch (cuda) {
    case 11: return 450;
    case 12: return 525;
    case 13: return 580;
    default: return 0;
  }
}

std::string driver_for(int cuda) {
  const int oldest = oldest_driver_for(cuda);
  return oldest == 0 ? "the latest NVIDIA driver"
                     : fmt::format("NVIDIA driver {} or newer", oldest);
}

std::string driver_release(const hardware::Root& root, const os::Path& libcuda) {
  // A forward-compatibility package brings a library that is newer than the kernel's module.
  std::error_code ignored;
  const std::string name = os::real_path(libcuda, ignored).filename().string();
  const auto parsed = versioned_name(name);
  if (root.is_live() && parsed && parsed->major >= 100) return name.substr(name.find(".so.") + 4);
  return hardware::nvidia_module_release(root);
}

}  // namespace ortwise::diagnose
