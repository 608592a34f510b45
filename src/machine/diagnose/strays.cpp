#include "machine/diagnose/strays.hpp"

#include <ortwise/error.hpp>

#include "machine/diagnose/nvidia.hpp"
#include "machine/runtime/binary.hpp"
#include "machine/runtime/places.hpp"
#include "support/base/text.hpp"
#include "support/os/system.hpp"

namespace ortwise::diagnose {
namespace {

using runtime::entries_starting;

void add_pip_folders(std::vector<os::Path>& folders, const os::Path& site) {
  for (const os::Path& package : entries_starting(site / "nvidia", "")) {
    folders.insert(folders.end(), {package / "lib", package / "bin", package / "bin/x86_64"});
  }
  for (const char* name :
       {"torch/lib", "tensorrt_libs", "tensorrt_rtx_libs", "openvino/libs", "_rocm_sdk_core/lib"}) {
    folders.push_back(site / name);
  }
}

std::vector<os::Path> likely_folders(const os::Path& root) {
  std::vector<os::Path> sites = os::path_list("ORTWISE_RUNTIME_PATH");
  const os::Path package = root.parent_path();
  sites.push_back((package.filename() == "capi" ? package.parent_path() : package).parent_path());
  for (const os::Path& site : runtime::python_package_folders()) sites.push_back(site);
  std::vector<os::Path> folders{package};
  for (const os::Path& site : sites) add_pip_folders(folders, site);

  std::vector<os::Path> prefixes;
  for (const char* name : {"CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH", "ROCM_PATH"}) {
    if (const auto prefix = os::variable(name)) prefixes.emplace_back(*prefix);
  }
  for (const auto& [parent, start] : {std::pair("/usr/local", "cuda"),
                                      {"/usr/local", "TensorRT"},
                                      {"/opt", "cuda"},
                                      {"/opt", "TensorRT"},
                                      {"/opt", "rocm"}}) {
    for (const os::Path& prefix : entries_starting(parent, start)) prefixes.push_back(prefix);
  }
  prefixes.insert(prefixes.end(), {"/usr/local", "/usr/local/nvidia", "/usr/lib/wsl"});
  for (const os::Path& prefix : prefixes) {
    folders.insert(folders.end(), {prefix / "lib64", prefix / "lib"});
    if (os::platform() != "windows") continue;
    folders.insert(folders.end(), {prefix / "bin", prefix / "bin/x64", prefix / "Library/bin"});
  }
  return folders;
}

bool is_loadable(const os::Path& file) {
  try {
    return !runtime::unloadable(os::MappedFile(file).text());
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

StrayFinder::StrayFinder(const os::Path& root, const Loader& loader) {
  std::vector<os::Path> folders = loader.variable;
  for (const os::Path& folder : likely_folders(root)) folders.push_back(folder);
  for (const os::Path& folder : folders) {
    for (const os::Path& file : entries_starting(folder, "")) files_.push_back(file);
  }
  for (const auto& [name, file] : loader.cache) files_.emplace_back(file);
}

Strays StrayFinder::find(const std::string& name) const {
  const auto wanted = versioned_name(name);
  Strays strays;
  for (const os::Path& file : files_) {
    const std::string other = file.filename().string();
    if (lower(other) == lower(name)) {
      if (strays.off_path.empty() && is_loadable(file)) strays.off_path = file;
      continue;
    }
    const auto found = versioned_name(other);
    if (wanted && found && found->stem == wanted->stem && found->major != wanted->major &&
        is_loadable(file)) {
      strays.other_versions.push_back(file);
    }
  }
  return strays;
}

}  // namespace ortwise::diagnose
