#pragma once

#include <string>
#include <vector>

#include "support/os/files.hpp"

namespace ortwise::os {

inline constexpr const char* stand_in_name = "libortwise_onnxruntime.so";
/// The stand-in takes over dlsym, and exports the system's own under this name.
inline constexpr const char* plain_lookup_name = "ortwise_plain_dlsym";

/// A shared library. It is never unloaded: ONNX Runtime and vendor libraries crash if they are.
class Library {
 public:
  /// Throws std::runtime_error with the loader's message.
  explicit Library(const Path& file);
  /// Null if absent. Never the stand-in's.
  [[nodiscard]] void* symbol(const char* name) const;

 private:
  void* handle_;
};

/// The files of the libraries in this process, in the order of loading.
[[nodiscard]] std::vector<Path> loaded_libraries();

[[nodiscard]] Path executable_file();
/// The executable or shared library that holds ortwise's code.
[[nodiscard]] Path module_file();

/// "libNAME.so", "libNAME.dylib" or "NAME.dll".
[[nodiscard]] std::string library_file_name(const std::string& name);

/// Where the system's loader looks, its path variable included.
[[nodiscard]] std::vector<Path> system_library_folders();

}  // namespace ortwise::os
