#pragma once

#include <string>

#include "support/os/files.hpp"

namespace ortwise::cli {

/// Has pip put the makers' wheel for "NAME" or "NAME==VERSION" in a folder of its own.
os::Path install_runtime(const std::string& request);

/// The name of the folder that such a request is installed in.
[[nodiscard]] std::string install_name(const std::string& request);

}  // namespace ortwise::cli
