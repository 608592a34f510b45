#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/os/files.hpp"

// The runtimes that the user added or installed. They are data, and never evicted.
namespace ortwise::runtime {

/// The file that lists them. Throws io if the user has no data folder.
[[nodiscard]] os::Path added_list();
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
/// That it is damaged, or that others could have changed it; unset if it is sound.
[[nodiscard]] std::optional<std::string> flaw_in_installed(const os::Path& folder);
/// Leaves out, with a warning, those that have a flaw.
[[nodiscard]] std::vector<os::Path> sound_installed_folders();

}  // namespace ortwise::runtime
