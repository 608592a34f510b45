#pragma once

#include <vector>

#include "os/files.hpp"

// The runtimes that the user added or installed. They are data, and never evicted.
namespace ortwise::runtime {

/// In the order of adding. Throws if the list is damaged.
[[nodiscard]] std::vector<os::Path> added_paths();
void add_path(const os::Path& path);
/// False if it was not in the list.
bool remove_path(const os::Path& path);

/// Holds one folder per installed wheel. Throws io if the user has no data folder.
[[nodiscard]] os::Path install_root();
[[nodiscard]] std::vector<os::Path> installed_folders();
/// Checksums the libraries of a wheel that has just been installed. Throws io.
void seal_installed(const os::Path& folder);
/// Leaves out, with a warning, those that are damaged or that others could have changed.
[[nodiscard]] std::vector<os::Path> sound_installed_folders();

}  // namespace ortwise::runtime
