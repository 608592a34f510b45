#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/xattr.h>
#endif

#include <cerrno>
#include <vector>

#include <fmt/core.h>

#include "support/base/fork.hpp"
#include "support/os/access.hpp"
#include "support/os/system.hpp"

namespace ortwise::os {
namespace {

// A list can shut out a user whom the mode lets in.
bool has_access_list([[maybe_unused]] const Path& path) {
#ifdef __linux__
  return ::getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0;
#else
  return false;
#endif
}

bool grants(const Path& path, mode_t rights) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && (status.st_mode & rights) == rights &&
         !has_access_list(path);
}

bool is_denied(const Path& path, int rights) {
  return ::faccessat(AT_FDCWD, path.c_str(), rights, AT_EACCESS) != 0 && errno == EACCES;
}

}  // namespace

bool is_administrator() { return ::geteuid() == 0; }

Path shared_data_folder() { return platform() == "linux" ? "/var/lib" : ""; }

bool is_in_administrators_home(const Path& path) {
  std::vector<char> text(std::size_t{16} << 10U);
  passwd user{};
  passwd* found = nullptr;
  const ForkFence fence;
  if (is_administrator()) ::getpwuid_r(0, &user, text.data(), text.size(), &found);
  return found != nullptr && path.string().starts_with(std::string(user.pw_dir) + '/');
}

bool make_readable_folders(const Path& folder) {
  if (::mkdir(folder.c_str(), 0755) == 0 || errno == EEXIST) return true;
  return errno == ENOENT && folder.has_relative_path() &&
         make_readable_folders(folder.parent_path()) &&
         (::mkdir(folder.c_str(), 0755) == 0 || errno == EEXIST);
}

bool anyone_can_read(const Path& file) {
  std::error_code error;
  Path current = std::filesystem::canonical(file, error);
  if (error || !grants(current, S_IRGRP | S_IROTH)) return false;
  while (current.has_relative_path()) {
    current = current.parent_path();
    if (!grants(current, S_IXGRP | S_IXOTH)) return false;
  }
  return true;
}

void set_readers(const Path& folder, bool anyone) {
  const mode_t wanted = anyone ? 0755 : 0700;
  struct stat status{};
  if (::stat(folder.c_str(), &status) != 0 || status.st_uid != ::geteuid() ||
      (status.st_mode & 0777U) == wanted) {
    return;
  }
  // Their writer went by the umask, which was harmless only while the folder was closed.
  for (const std::string& name : anyone ? list_folder(folder) : std::vector<std::string>()) {
    const Path file = folder / name;
    if (::stat(file.c_str(), &status) == 0) ::chmod(file.c_str(), status.st_mode & 0755U);
  }
  ::chmod(folder.c_str(), wanted);
}

std::optional<std::string> why_unreadable(const Path& path) {
  if (!is_denied(path, R_OK)) return std::nullopt;
  // The deepest one that can be seen is the one that bars the way.
  Path barrier = path;
  struct stat status{};
  while (::stat(barrier.c_str(), &status) != 0 && barrier.has_relative_path()) {
    barrier = barrier.parent_path();
  }
  return fmt::format("this user ({}) may not read {}, which belongs to user {} and has mode {:o}",
                     ::geteuid(), barrier.string(), status.st_uid, status.st_mode & 0777U);
}

}  // namespace ortwise::os
