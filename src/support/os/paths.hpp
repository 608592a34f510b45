#pragma once

#include <system_error>

#include "support/os/files.hpp"

// What MinGW's std::filesystem does not do as the standard says.
namespace ortwise::os {

/// std::filesystem::canonical: follows links, and on Windows gives the letter case on disk.
[[nodiscard]] Path real_path(const Path& path, std::error_code& error);

/// Sets the time of modification of a file or a folder to now, if it can.
void touch(const Path& path);

}  // namespace ortwise::os
