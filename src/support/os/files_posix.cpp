#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/vfs.h>
#endif

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <system_error>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/os/descriptor_posix.hpp"
#include "support/os/file_error.hpp"
#include "support/os/file_state.hpp"
#include "support/os/files.hpp"

namespace ortwise::os {
namespace {

constexpr std::size_t largest_copied = std::size_t{1} << 20U;
constexpr std::size_t largest_copied_while_written = std::size_t{256} << 20U;

Descriptor open_to_read(const Path& file, int flags = 0) {
  Descriptor descriptor = open_file(file, O_RDONLY | flags);
  if (descriptor.get() < 0) fail("read", file);
  return descriptor;
}

std::chrono::nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Reading a mapped file that has been cut short ends the process. A lease makes whoever opens the
// file for writing wait, so it is for the short while of parsing. Only the owner may take one.
// Returns whether it came too late: somebody has the file open for writing already.
bool hold_off_writers([[maybe_unused]] const Descriptor& file) {
#ifdef __linux__
  // A waiting writer is announced by a signal: make it a harmless one, then address it to nobody.
  ::fcntl(file.get(), F_SETSIG, SIGURG);
  const bool refused = ::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
  ::fcntl(file.get(), F_SETOWN, 0);
  // These refuse in the same way when there is no writer: NFS, SMB 1 and SMB 2.
  constexpr std::array<std::uint32_t, 3> remote{0x6969, 0xFF534D42, 0xFE534D42};
  struct statfs disk{};
  return refused && ::fstatfs(file.get(), &disk) == 0 &&
         std::ranges::count(remote, static_cast<std::uint32_t>(disk.f_type)) == 0;
#else
  return false;
#endif
}

// Closing would not do, as a fork may hold the descriptor too.
void let_writers_in([[maybe_unused]] const Descriptor& file) {
#ifdef __linux__
  ::fcntl(file.get(), F_SETLEASE, F_UNLCK);
#endif
}

std::size_t regular_size(const Descriptor& descriptor, const Path& file) {
  struct stat status{};
  if (::fstat(descriptor.get(), &status) != 0) fail("read", file);
  if (!S_ISREG(status.st_mode)) fail("read", file, S_ISDIR(status.st_mode) ? EISDIR : ESPIPE);
  return static_cast<std::size_t>(status.st_size);
}

// Fewer than the buffer holds only at the end of the file.
std::size_t fill(std::span<std::byte> buffer, const Descriptor& descriptor, const Path& file) {
  std::size_t size = 0;
  while (size < buffer.size()) {
    const ssize_t count = ::read(descriptor.get(), &buffer[size], buffer.size() - size);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail("read", file);
    if (count > 0) size += static_cast<std::size_t>(count);
  }
  return size;
}

std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// A file without a name leaves nothing behind, even after kill -9. Negative where there is none.
Descriptor open_nameless([[maybe_unused]] const Path& target) {
#ifdef O_TMPFILE
  const Path folder = target.has_parent_path() ? target.parent_path() : ".";
  Descriptor file = open_file(folder, O_WRONLY | O_TMPFILE, 0644);
  if (file.get() >= 0 && ::access(link_to(file.get()).c_str(), F_OK) == 0) return file;
#endif
  return Descriptor();
}

bool give_name(int descriptor, const Path& name) {
  const std::string link = link_to(descriptor);
  return ::linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

MappedFile::MappedFile(const Path& file) {
  // Without O_NONBLOCK, a named pipe would wait for a writer.
  const auto descriptor = std::make_shared<Descriptor>(open_to_read(file, O_NONBLOCK));
  size_ = regular_size(*descriptor, file);
  if (size_ <= largest_copied ||
      (hold_off_writers(*descriptor) && size_ <= largest_copied_while_written)) {
    const auto copy = std::make_shared<std::vector<std::byte>>(size_);
    size_ = fill(*copy, *descriptor, file);
    data_ = {copy, copy->data()};
    return;
  }
  size_ = regular_size(*descriptor, file);
  if (size_ == 0) return;
  void* address = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor->get(), 0);
  if (address == MAP_FAILED) fail("map", file);
  data_.reset(static_cast<const std::byte*>(address),
              [address, descriptor, size = size_](const std::byte*) {
                ::munmap(address, size);
                let_writers_in(*descriptor);
              });
}

std::optional<FileStamp> stamp(const Path& file) {
  using namespace std::chrono_literals;
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return std::nullopt;
#ifdef __APPLE__
  const auto modified = since_epoch(status.st_mtimespec);
  const auto changed = since_epoch(status.st_ctimespec);
#else
  const auto modified = since_epoch(status.st_mtim);
  const auto changed = since_epoch(status.st_ctim);
#endif
  // File times advance in clock ticks, or in whole seconds on old file systems.
  const std::chrono::nanoseconds tick = changed % 1s == 0s ? 2000ms : 20ms;
  return FileStamp{.size = static_cast<std::uint64_t>(status.st_size),
                   .text = fmt::format("{}:{}:{}:{}:{}", status.st_dev, status.st_ino,
                                       status.st_size, modified.count(), changed.count()),
                   .settled = std::chrono::system_clock::now().time_since_epoch() - changed > tick};
}

void read_chunks(const Path& file, const std::function<void(std::span<const std::byte>)>& use) {
  const Descriptor descriptor = open_to_read(file);
  // Starts small for the many tiny files, and grows to what still fits the CPU's cache.
  std::vector<std::byte> buffer(4096);
  while (true) {
    const ssize_t count = ::read(descriptor.get(), buffer.data(), buffer.size());
    if (count == 0) return;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("read", file);
    use({buffer.data(), static_cast<std::size_t>(count)});
    if (std::cmp_equal(count, buffer.size())) buffer.resize(std::size_t{128} << 10U);
  }
}

std::optional<std::string> try_read_file(const Path& file) {
  // Absence is the usual case, and too common to pay for an exception.
  if (::access(file.c_str(), R_OK) != 0) return std::nullopt;
  try {
    return read_file(file);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<std::string> list_folder(const Path& folder) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

AtomicFile::AtomicFile(Path target) : target_(std::move(target)) {
  std::error_code ignored;
  const auto status = std::filesystem::status(target_, ignored);
  // Renaming over a device or a pipe would replace it.
  if (exists(status) && !is_regular_file(status)) {
    fail("write", target_, is_directory(status) ? EISDIR : ESPIPE);
  }
  if (exists(status)) target_ = std::filesystem::canonical(target_);
  descriptor_ = open_nameless(target_).release();
  if (descriptor_ < 0) {
    temporary_ = temporary_name(target_);
    descriptor_ = open_file(temporary_, O_WRONLY | O_CREAT | O_EXCL, 0644).release();
  }
  if (descriptor_ < 0) fail("write", target_);
  if (exists(status)) ::fchmod(descriptor_, static_cast<mode_t>(status.permissions()));
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  write_at(size_, bytes);
  size_ += bytes.size();
}

void AtomicFile::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
  // The write itself would raise SIGXFSZ.
  if (offset + bytes.size() > file_size_limit()) {
    fail("write", target_, EFBIG, "it would pass this process's file size limit (ulimit -f)");
  }
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("write", target_);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
}

void AtomicFile::commit(bool durable) {
  if (durable && ::fsync(descriptor_) != 0) fail("write", target_);
  if (temporary_.empty()) {
    if (give_name(descriptor_, target_)) return;
    // A link cannot replace a file.
    temporary_ = temporary_name(target_);
    if (!give_name(descriptor_, temporary_)) fail("write", target_);
  }
  if (::close(std::exchange(descriptor_, -1)) != 0) fail("write", target_);
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) fail("write", target_);
  temporary_.clear();
}

std::optional<FileLock> FileLock::acquire(const Path& file, bool wait) {
  auto descriptor = std::make_shared<KeptDescriptor>(open_file(file, O_RDWR | O_CREAT, 0600));
  while (::flock(descriptor->number(), wait ? LOCK_EX : LOCK_EX | LOCK_NB) != 0) {
    if (errno != EINTR) return std::nullopt;
  }
  FileLock lock;
  // A fork shares the lock. It must neither prolong it nor end it.
  lock.release_ = {descriptor.get(), [descriptor, owner = ::getpid()](void* /*unused*/) {
                     if (::getpid() != owner || !descriptor->is_ours()) return;
                     ::flock(descriptor->number(), LOCK_UN);
                   }};
  return lock;
}

std::optional<std::string> open_to_others(const Path& path) {
  std::error_code error;
  Path current = std::filesystem::canonical(path, error);
  struct stat status{};
  if (error || ::stat(current.c_str(), &status) != 0) return std::nullopt;
  while (true) {
    if ((status.st_mode & S_IWOTH) != 0) return "anyone can write to " + current.string();
    if (!current.has_relative_path()) return std::nullopt;
    const bool ours = status.st_uid == 0 || status.st_uid == ::geteuid();
    current = current.parent_path();
    if (::stat(current.c_str(), &status) != 0) return std::nullopt;
    // In a sticky folder such as /tmp, others can add entries but cannot replace ours.
    if (ours && (status.st_mode & S_ISVTX) != 0) status.st_mode &= ~static_cast<mode_t>(S_IWOTH);
  }
}

bool make_private_folders(const Path& folder) {
  if (::mkdir(folder.c_str(), 0700) == 0 || errno == EEXIST) return true;
  return errno == ENOENT && folder.has_relative_path() &&
         make_private_folders(folder.parent_path()) &&
         (::mkdir(folder.c_str(), 0700) == 0 || errno == EEXIST);
}

}  // namespace ortwise::os
