#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "support/os/files.hpp"

namespace ortwise::os {

/// Why somebody other than this user and the administrator can change `path` itself: as its owner,
/// through its group, or as anyone. Unset if nobody can, or if it does not exist.
[[nodiscard]] std::optional<std::string> not_ours(const Path& path);

/// The size past which a write ends this process, as after `ulimit -f`.
[[nodiscard]] std::uint64_t file_size_limit();

/// One file, whatever becomes of its name: it may be renamed, replaced or deleted. Throws io.
class HeldFile {
 public:
  explicit HeldFile(const Path& file);

  struct State {
    std::uint64_t size = 0;
    /// Only for comparing.
    std::int64_t modified = 0;
  };
  /// One system call.
  [[nodiscard]] State state() const;
  void read_chunks(const std::function<void(std::span<const std::byte>)>& use) const;

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
  std::shared_ptr<void> handle_;
};

}  // namespace ortwise::os
