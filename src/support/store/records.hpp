#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/base/json.hpp"
#include "support/os/files.hpp"

namespace ortwise::store {

/// Where files that only save time are kept; empty if there is no such place.
[[nodiscard]] os::Path cache_folder();
/// Where files that the user made are kept; empty if there is no such place.
[[nodiscard]] os::Path data_folder();

/// Writes `value` with a format version and a checksum, by rename. Throws io.
void write_record(const os::Path& file, const Json& value, bool durable);
/// Throws io, or bad_config if the file is damaged or has a newer format.
[[nodiscard]] Json read_record(const os::Path& file);

/// Small remembered facts. Nothing here fails: what cannot be read is absent, and what cannot be
/// written is forgotten.
class Cache {
 public:
  /// A cache that is not `enabled` reads and writes nothing. Nor does one that others can write.
  explicit Cache(bool enabled = true);

  [[nodiscard]] bool enabled() const { return !root_.empty(); }
  [[nodiscard]] const os::Path& root() const { return root_; }

  /// `kind` is a folder's name; `key` is any text.
  [[nodiscard]] std::optional<Json> get(std::string_view kind, std::string_view key) const;
  void put(std::string_view kind, std::string_view key, const Json& value) const;

  /// Where the entry of that kind and key belongs.
  [[nodiscard]] os::Path path(std::string_view kind, std::string_view key) const;

 private:
  os::Path root_;
};

}  // namespace ortwise::store
