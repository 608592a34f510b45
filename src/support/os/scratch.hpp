#pragma once

#include <memory>
#include <optional>

#include "support/os/files.hpp"

// Places for a library that can only write to a path. Copies share the place, which goes with the
// last of them.
namespace ortwise::os {

/// A file that is on no disk, and that ends with the process however that ends.
class MemoryFile {
 public:
  /// Unset where the system has no such files.
  [[nodiscard]] static std::optional<MemoryFile> make();
  /// Good in this process only.
  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
  std::shared_ptr<void> handle_;
};

/// A folder that only this user can enter.
class ScratchFolder {
 public:
  /// An empty `parent` is the system's folder for temporary files. Throws io.
  explicit ScratchFolder(const Path& parent = {});
  [[nodiscard]] const Path& path() const { return *path_; }
  /// Removes what the system lets go of now: on Windows, mapped files stay.
  void remove() const;

 private:
  /// Keeps `sweep_scratch` away while it is held. Null if a sweep came first.
  static std::shared_ptr<void> claim(const Path& folder);

  std::shared_ptr<const Path> path_;
};

/// Removes the folders that this user's killed processes left in the system's temporary folder.
void sweep_scratch();

inline constexpr std::string_view scratch_prefix = ".ortwise-scratch";

}  // namespace ortwise::os
