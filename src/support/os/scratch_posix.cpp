#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#ifdef __linux__
#include <linux/memfd.h>
#include <sys/syscall.h>
#endif

#include <cerrno>
#include <string>

#include "support/os/descriptor_posix.hpp"
#include "support/os/scratch.hpp"

namespace ortwise::os {
namespace {

int open_folder(const Path& folder) {
  reserve_standard_streams();
  return ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

}  // namespace

std::optional<MemoryFile> MemoryFile::make() {
#ifdef __linux__
  reserve_standard_streams();
  // By number, since older C libraries have no function for it.
  const auto descriptor = std::make_shared<Descriptor>(
      static_cast<int>(::syscall(SYS_memfd_create, "ortwise", MFD_CLOEXEC)));
  MemoryFile file;
  file.path_ = "/proc/self/fd/" + std::to_string(descriptor->get());
  file.handle_ = descriptor;
  if (descriptor->get() >= 0 && ::access(file.path_.c_str(), W_OK) == 0) return file;
#endif
  return std::nullopt;
}

std::shared_ptr<void> ScratchFolder::claim(const Path& folder) {
  const auto descriptor = std::make_shared<KeptDescriptor>(Descriptor(open_folder(folder)));
  // A file system without locks refuses the sweep's too.
  ::flock(descriptor->number(), LOCK_SH);
  return ::access(folder.c_str(), F_OK) == 0 || errno != ENOENT ? descriptor : nullptr;
}

void sweep_scratch() {
  std::error_code ignored;
  const Path base = std::filesystem::temp_directory_path(ignored);
  for (const std::string& name : list_folder(base)) {
    if (!name.starts_with(scratch_prefix)) continue;
    const Descriptor folder(open_folder(base / name));
    struct stat status{};
    if (::fstat(folder.get(), &status) == 0 && status.st_uid == ::geteuid() &&
        ::flock(folder.get(), LOCK_EX | LOCK_NB) == 0) {
      std::filesystem::remove_all(base / name, ignored);
    }
  }
}

}  // namespace ortwise::os
