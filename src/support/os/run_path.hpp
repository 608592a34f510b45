#pragma once

#include <vector>

#include "support/os/files.hpp"

namespace ortwise::os {

/// Where the loader looks for the libraries of the binary that holds ortwise's code. Unlike
/// `system_library_folders`, it has that binary's own run path.
[[nodiscard]] std::vector<Path> run_path();

}  // namespace ortwise::os
