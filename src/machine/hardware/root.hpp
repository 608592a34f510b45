#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/os/files.hpp"

namespace ortwise::hardware {

enum class Access { missing, denied, granted };

/// A machine's files and variables: this machine's, or a recording's. Detection sees nothing else,
/// so it cannot mix the two. Files may be absent, denied or garbled; nothing here throws.
class Root {
 public:
  /// A recording. No link is followed out of `folder`.
  Root(os::Path folder) : folder_(std::move(folder)) {}
  [[nodiscard]] static Root live();
  [[nodiscard]] bool is_live() const { return live_; }

  /// The file's trimmed text; empty if it cannot be read.
  [[nodiscard]] std::string text(const os::Path& file) const;
  /// The text up to the first blank line. The kernel takes long to write all of /proc/cpuinfo.
  [[nodiscard]] std::string first_paragraph(const os::Path& file) const;
  [[nodiscard]] bool has(const os::Path& path) const;
  /// The names in a folder, sorted.
  [[nodiscard]] std::vector<std::string> names(const os::Path& folder) const;
  /// N, in order, for each name in the folder that is `prefix` followed by N.
  [[nodiscard]] std::vector<int> numbered(const os::Path& folder, std::string_view prefix) const;
  /// The last name of a link's target. A recording may hold the target in a plain file.
  [[nodiscard]] std::string link_name(const os::Path& link) const;
  /// Whether a device node may be read and written. It is never opened: some nodes admit one
  /// process at a time, and closing a Gaudi2's resets the card.
  [[nodiscard]] Access access(const os::Path& node) const;
  /// Empty and unset differ. A recording keeps its variables in `variables_file`.
  [[nodiscard]] std::optional<std::string> variable(const std::string& name) const;

  void warn(std::string message) const;
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  /// What has been looked at since `record`, by path. A folder's path ends in a slash.
  using Files = std::map<std::string, std::string>;
  void record(Files* files) { record_ = files; }

  static constexpr const char* variables_file = "ortwise/environment";

 private:
  /// The real path; empty if a recording has no such thing within it.
  [[nodiscard]] os::Path resolve(const os::Path& path) const;
  /// Where `rest` leads from a folder of the recording. `path` is for the warning.
  [[nodiscard]] std::optional<os::Path> follow(os::Path inside, const os::Path& rest,
                                               const os::Path& path) const;
  [[nodiscard]] std::string read(const os::Path& file, std::string_view until) const;
  void note(const os::Path& path, std::string text, bool is_folder = false) const;

  os::Path folder_;
  bool live_ = false;
  Files* record_ = nullptr;
  mutable os::Path last_folder_;
  mutable std::optional<os::Path> last_inside_ = os::Path();
  mutable std::vector<std::string> warnings_;
};

}  // namespace ortwise::hardware
