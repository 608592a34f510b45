#pragma once

#include <cerrno>
#include <string>
#include <string_view>

#include "support/os/files.hpp"

namespace ortwise::os {

/// Throws io: "cannot `action` `file`". `error` is an errno value, which gives the remedy and,
/// unless there is a better one, the cause.
[[noreturn]] void fail(std::string_view action, const Path& file, int error = errno,
                       std::string cause = {});

}  // namespace ortwise::os
