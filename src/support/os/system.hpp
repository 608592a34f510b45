#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/os/files.hpp"

namespace ortwise::os {

/// "linux", "darwin", "windows", "android" or "ios".
[[nodiscard]] std::string_view platform();
/// "x86_64", "aarch64", "x86", "arm", ...
[[nodiscard]] std::string_view architecture();
/// The kernel's release and build.
[[nodiscard]] std::string kernel_version();
/// Changes at every boot.
[[nodiscard]] std::string boot_id();

/// The variable as it is, so that empty and unset differ.
[[nodiscard]] std::optional<std::string> raw_variable(const std::string& name);
/// Trimmed; unset when blank.
[[nodiscard]] std::optional<std::string> variable(const std::string& name);
void set_variable(const std::string& name, const std::string& value);
/// A variable that is separated like PATH.
[[nodiscard]] std::vector<Path> path_list(const std::string& name);

/// The user's folders for files that may and may not be deleted; empty without a home.
[[nodiscard]] Path user_cache_folder();
[[nodiscard]] Path user_data_folder();

/// The logical CPUs that this process may run on, by number.
[[nodiscard]] std::vector<int> allowed_cpus();
[[nodiscard]] std::uint64_t physical_memory_bytes();

[[nodiscard]] double process_cpu_seconds();
/// Returns once this process's threads have stopped using the CPU, or after half a second.
void wait_until_idle();
[[nodiscard]] std::uint64_t peak_memory_bytes();

enum class Stream { out, error };
[[nodiscard]] bool is_terminal(Stream stream);

}  // namespace ortwise::os
