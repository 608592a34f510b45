#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "support/base/fork.hpp"
#include "support/base/text.hpp"
#include "support/os/descriptor_posix.hpp"
#include "support/os/file_error.hpp"
#include "support/os/file_state.hpp"

namespace ortwise::os {
namespace {

// Accounts in a directory service cannot be counted, so the user must be a local one.
bool is_sole_local_member(std::string_view user, gid_t number) {
  std::vector<std::string> members;
  for (const std::string& line : split(try_read_file("/etc/passwd").value_or(""), '\n')) {
    std::string_view rest = line;
    for (int field = 0; field < 3; ++field) rest.remove_prefix(rest.find(':') + 1);
    if (rest.starts_with(fmt::format("{}:", number))) {
      members.push_back(line.substr(0, line.find(':')));
    }
  }
  return members.size() == 1 && members[0] == user;
}

// Root's group stands for no other person, nor does a bare number, as Kubernetes gives to a volume.
bool has_other_members(gid_t number) {
  if (number == 0) return false;
  std::vector<char> group_text(std::size_t{16} << 10U);
  group entry{};
  group* found = nullptr;
  // The name service takes locks, and loads libraries.
  const ForkFence fence;
  const int error = ::getgrgid_r(number, &entry, group_text.data(), group_text.size(), &found);
  if (found == nullptr) return error != 0 && error != ENOENT;
  std::vector<char> user_text(std::size_t{16} << 10U);
  passwd user{};
  passwd* known = nullptr;
  ::getpwuid_r(::geteuid(), &user, user_text.data(), user_text.size(), &known);
  if (known == nullptr) return true;
  const std::string_view name = user.pw_name;
  for (char* const* member = entry.gr_mem; *member != nullptr; ++member) {
    if (*member != name && *member != std::string_view("root")) return true;
  }
  return entry.gr_name != name && !is_sole_local_member(name, number);
}

}  // namespace

std::optional<std::string> not_ours(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  if ((status.st_mode & S_IWOTH) != 0) return "anyone can write to " + path.string();
  if (status.st_uid != 0 && status.st_uid != ::geteuid()) {
    return fmt::format("{} belongs to another user ({})", path.string(), status.st_uid);
  }
  if ((status.st_mode & S_IWGRP) != 0 && has_other_members(status.st_gid)) {
    return fmt::format("group {} can write to {}", status.st_gid, path.string());
  }
  return std::nullopt;
}

std::uint64_t file_size_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return UINT64_MAX;
  return limit.rlim_cur;
}

// A mapping keeps a file as a descriptor does, and takes no memory until it is read.
struct HeldFile::Hold {
  FileId id;
  std::size_t size = 0;
  std::shared_ptr<std::byte> mapping;
  std::shared_ptr<const KeptDescriptor> watched;
};

HeldFile::HeldFile(const Path& file, Watched watched) : path_(file) {
  Descriptor descriptor = open_file(file, O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (descriptor.get() < 0 || ::fstat(descriptor.get(), &status) != 0) fail("read", file);
  Hold hold{id_of(status), static_cast<std::size_t>(status.st_size)};
  if (hold.size > 0) {
    void* address = ::mmap(nullptr, hold.size, PROT_READ, MAP_PRIVATE, descriptor.get(), 0);
    if (address == MAP_FAILED) fail("map", file);
    hold.mapping.reset(static_cast<std::byte*>(address),
                       [size = hold.size](std::byte* start) { ::munmap(start, size); });
  }
  if (watched == Watched::yes)
    hold.watched = std::make_shared<KeptDescriptor>(std::move(descriptor));
  hold_ = std::make_shared<Hold>(std::move(hold));
}

std::optional<HeldFile::State> HeldFile::state() const {
  struct stat status{};
  const auto is_it = [&](int result) { return result == 0 && id_of(status) == hold_->id; };
  if (!(hold_->watched && is_it(::fstat(hold_->watched->number(), &status))) &&
      !is_it(::stat(path_.c_str(), &status))) {
    return std::nullopt;
  }
#ifdef __APPLE__
  const timespec time = status.st_mtimespec;
#else
  const timespec time = status.st_mtim;
#endif
  const auto ticks = (static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000U) +
                     static_cast<std::uint64_t>(time.tv_nsec);
  return State{static_cast<std::uint64_t>(status.st_size), static_cast<std::int64_t>(ticks)};
}

// Through a socket: where the file has been cut short, the kernel's copy fails and ours would end
// the process.
void HeldFile::read_chunks(const Reader& use) const {
  reserve_standard_streams();
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, private_stream, 0, ends.data()) != 0) fail("read", path_);
  const Descriptor in(ends[0]);
  const Descriptor out(ends[1]);
  ::fcntl(in.get(), F_SETFL, O_NONBLOCK);
  std::vector<std::byte> buffer(std::size_t{128} << 10U);
  std::byte* const start = hold_->mapping.get();
  for (std::size_t offset = 0; offset < hold_->size;) {
    const std::size_t wanted = std::min(buffer.size(), hold_->size - offset);
    const ssize_t count = ::write(in.get(), start + offset, wanted);
    if (count < 0 && errno == EFAULT) break;
    const auto size = static_cast<std::size_t>(count);
    if (count < 0 || ::recv(out.get(), buffer.data(), size, MSG_WAITALL) != count)
      fail("read", path_);
    use({buffer.data(), size});
    offset += size;
  }
  ::madvise(start, hold_->size, MADV_DONTNEED);
}

}  // namespace ortwise::os
