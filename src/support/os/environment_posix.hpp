#pragma once

#include <map>
#include <string>
#include <vector>

// What exec takes.
namespace ortwise::os {

/// The C library's `environ`.
[[nodiscard]] char**& c_environment();

/// This process's "NAME=value"s, with those changed.
[[nodiscard]] std::vector<std::string> environment_with(
    const std::map<std::string, std::string>& changes);

/// Ends in a null. It points into `words`.
[[nodiscard]] std::vector<char*> c_strings(const std::vector<std::string>& words);

}  // namespace ortwise::os
