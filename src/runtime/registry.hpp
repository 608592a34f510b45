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

}  // namespace ortwise::runtime
