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

/// One file, whatever becomes of its name: it may be renamed, replaced or deleted. Nor does it
/// matter if the application closes descriptors that are not its own, as daemons do. Throws io.
class HeldFile {
 public:
  /// Only one that is to be asked for its `state` often is worth a descriptor.
  enum class Watched { no, yes };
  explicit HeldFile(const Path& file, Watched watched = Watched::no);

  struct State {
    std::uint64_t size = 0;
    /// Only for comparing.
    std::int64_t modified = 0;
  };
  /// One system call. Unset if the file can be reached by neither its name nor a descriptor.
  [[nodiscard]] std::optional<State> state() const;

  using Reader = std::function<void(std::span<const std::byte>)>;
  void read_chunks(const Reader& use) const;

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  struct Hold;

  Path path_;
  std::shared_ptr<const Hold> hold_;
};

}  // namespace ortwise::os
