#pragma once

#include <optional>
#include <string>

#include "support/store/records.hpp"

// Whoever can write to the store decides which answers count as right, and which code is loaded.
namespace ortwise::store {

/// Why another user could have changed `path`, which is `root` or lies in it; unset if none could.
[[nodiscard]] std::optional<std::string> distrust(const os::Path& path,
                                                  const os::Path& root = data_folder());

/// Whether the cache is on, and nobody else could have changed `path` in it. Warns once if so.
[[nodiscard]] bool trusted(const Cache& cache, const os::Path& path);

}  // namespace ortwise::store
