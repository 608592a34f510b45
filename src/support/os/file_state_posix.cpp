#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <vector>

#include <fmt/core.h>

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

int number_of(const std::shared_ptr<void>& handle) {
  return static_cast<const Descriptor*>(handle.get())->get();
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

HeldFile::HeldFile(const Path& file)
    : path_(file), handle_(std::make_shared<Descriptor>(open_file(file, O_RDONLY | O_NONBLOCK))) {
  if (number_of(handle_) < 0) fail("read", file);
}

HeldFile::State HeldFile::state() const {
  struct stat status{};
  if (::fstat(number_of(handle_), &status) != 0) fail("read", path_);
#ifdef __APPLE__
  const timespec time = status.st_mtimespec;
#else
  const timespec time = status.st_mtim;
#endif
  const auto ticks = (static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000U) +
                     static_cast<std::uint64_t>(time.tv_nsec);
  return {static_cast<std::uint64_t>(status.st_size), static_cast<std::int64_t>(ticks)};
}

void HeldFile::read_chunks(const std::function<void(std::span<const std::byte>)>& use) const {
  std::vector<std::byte> buffer(std::size_t{128} << 10U);
  for (off_t offset = 0;;) {
    const ssize_t count = ::pread(number_of(handle_), buffer.data(), buffer.size(), offset);
    if (count == 0) return;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("read", path_);
    use({buffer.data(), static_cast<std::size_t>(count)});
    offset += count;
  }
}

}  // namespace ortwise::os
