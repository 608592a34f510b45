#pragma once

#include <concepts>
#include <filesystem>
#include <string>
#include <vector>

#include "support/os/system.hpp"

namespace ortwise::os {

/// On Windows a path does not turn into a string by itself.
void set_variable(const std::string& name, const std::same_as<Path> auto& path) {
  set_variable(name, path.string());
}

}  // namespace ortwise::os

// What tests need of the system, beyond src/support/os. tests/not_on_windows.txt lists those that
// cannot run there.
namespace ortwise::test {

[[nodiscard]] inline bool on_windows() { return os::platform() == "windows"; }

/// Every variable, as "NAME=value".
[[nodiscard]] std::vector<std::string> environment();
void unset_variable(const std::string& name);

/// A named pipe in the file system. Throws on Windows, which has none.
void make_pipe(const os::Path& file);

/// Tells the executable or library that holds `address` from every other. It does not allocate.
[[nodiscard]] const void* module_of(const void* address);

}  // namespace ortwise::test
