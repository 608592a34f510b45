#pragma once

#include <functional>
#include <optional>
#include <string>

#include "support/store/records.hpp"

// Checksums of files. A folder is sealed by a record of them, which lies in the folder.
namespace ortwise::store {

/// Of the file's content; remembered for as long as the file stays unchanged. Throws io.
[[nodiscard]] std::string content_hash(const os::Path& file, const Cache& cache);

/// Covers subfolders too. A file with the size and time of an earlier seal keeps its checksum, so
/// that sealing again is quick and blesses no decay. Throws io.
void seal(const os::Path& folder, const std::function<bool(const os::Path&)>& wanted = {});

[[nodiscard]] bool has_seal(const os::Path& folder);

/// Whether a sealed file is gone, or got other content before `time`. Throws io.
[[nodiscard]] bool changed_before(const os::Path& folder, std::filesystem::file_time_type time);

enum class Check {
  /// Reads every byte, and allows no file besides.
  full,
  /// Reads only the sealed files whose size or time has changed.
  quick
};

/// What differs from the seal; unset if nothing does.
[[nodiscard]] std::optional<std::string> damage_in(const os::Path& folder, Check check);

/// What `content_hash` gave for that file when the folder was sealed. Throws if it is unknown.
[[nodiscard]] std::string sealed_hash(const os::Path& file);

}  // namespace ortwise::store
