#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "store/records.hpp"

// Large cache entries, one folder each. As with records, nothing here fails.
namespace ortwise::store {

inline constexpr const char* optimised_models = "optimised";
inline constexpr const char* compiled_models = "compiled";

/// The entry's folder, if every file in it matches its checksum. A damaged one is removed.
[[nodiscard]] std::optional<os::Path> find_sealed(const Cache& cache, std::string_view kind,
                                                  std::string_view key);

/// An entry being written. Nobody sees it until `publish`; without that, it is removed.
class Draft {
 public:
  /// `bytes` is roughly what it will hold.
  Draft(const Cache& cache, std::string_view kind, std::string_view key, std::uint64_t bytes);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  /// False if there is no room, or another process is writing the same entry.
  [[nodiscard]] bool writable() const { return lock_.has_value(); }
  [[nodiscard]] const os::Path& folder() const { return folder_; }
  /// Checksums the files and renames the folder into place.
  void publish();

 private:
  Cache cache_;
  os::Path target_;
  os::Path folder_;
  std::optional<os::FileLock> lock_;
};

/// A folder whose content a provider manages itself; empty if it cannot be had.
[[nodiscard]] os::Path open_folder(const Cache& cache, std::string_view kind, std::string_view key);

void discard(const Cache& cache, std::string_view kind, std::string_view key);

/// Removes the least recently used entries until the cache is within its limit, and records that
/// are months old. `in_use` stays, even if it is over the limit by itself.
void evict(const Cache& cache, const os::Path& in_use = {});

}  // namespace ortwise::store
