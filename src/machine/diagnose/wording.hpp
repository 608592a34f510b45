#pragma once

#include <string>
#include <vector>

#include <ortwise/error.hpp>
#include <ortwise/finding.hpp>

#include "support/os/files.hpp"

namespace ortwise::diagnose {

/// "a", "a and b" or "a, b and c".
[[nodiscard]] std::string listed(std::vector<std::string> items);
/// "a is" or "a and b are".
[[nodiscard]] std::string listed_with_verb(const std::vector<std::string>& items);

/// A path as one word of a command that the user is to type.
[[nodiscard]] std::string shell_word(const os::Path& path);
/// The command that puts these folders on the loader's path.
[[nodiscard]] std::string extend_loader_path(const std::vector<std::string>& folders);

/// A provider's failure, with the findings as its cause and remedy. `aside` ends the cause.
[[nodiscard]] Error as_error(const std::string& message, const std::vector<Finding>& findings,
                             const std::string& aside);

}  // namespace ortwise::diagnose
