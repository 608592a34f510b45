#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ortwise::os {

using Path = std::filesystem::path;

/// A read-only view of a whole regular file. Throws io.
class MappedFile {
 public:
  explicit MappedFile(const Path& file);
  [[nodiscard]] std::span<const std::byte> bytes() const { return {data_.get(), size_}; }
  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(data_.get()), size_};
  }

 private:
  std::shared_ptr<const std::byte> data_;
  std::size_t size_ = 0;
};

/// Tells one state of a file from another without reading it. Follows links.
struct FileStamp {
  std::uint64_t size = 0;
  /// Device, inode, size, and times of modification and change.
  std::string text;
  /// False while another write could still leave the same times.
  bool settled = false;
};

[[nodiscard]] std::optional<FileStamp> stamp(const Path& file);

/// Reads in pieces, so that memory stays flat. Works on pipes and /proc. Throws io.
void read_chunks(const Path& file, const std::function<void(std::span<const std::byte>)>& use);
/// Throws io, also for a file over `limit` bytes.
[[nodiscard]] std::string read_file(const Path& file, std::size_t limit = std::size_t{64} << 20U);
[[nodiscard]] std::optional<std::string> try_read_file(const Path& file);

/// The names in a folder, in no order; none if it cannot be read. Several times quicker than
/// std::filesystem on the system's large library folders.
[[nodiscard]] std::vector<std::string> list_folder(const Path& folder);

/// A unique, hidden name beside `target`, to write to before renaming.
[[nodiscard]] Path temporary_name(const Path& target);

/// Appears under its name, whole, on `commit`; otherwise leaves nothing. Throws io.
class AtomicFile {
 public:
  explicit AtomicFile(Path target);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// Overwrites what was written earlier, such as a header's sizes.
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes);
  /// `durable` waits for the disk; files that are only cache need not.
  void commit(bool durable = true);

 private:
  Path target_;
  Path temporary_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

/// An advisory lock between processes, which ends with the object or the process.
class FileLock {
 public:
  /// Unset if the file cannot be made, or if `wait` is false and another holds it.
  static std::optional<FileLock> acquire(const Path& file, bool wait);

 private:
  std::shared_ptr<void> release_;
};

/// Why another user could have put or swapped what `path` names; unset if none could.
[[nodiscard]] std::optional<std::string> open_to_others(const Path& path);

/// Makes the folder and its parents, writable by this user alone. False on failure.
bool make_private_folders(const Path& folder);

}  // namespace ortwise::os
