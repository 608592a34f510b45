#ifdef __linux__
#include <linux/memfd.h>
#include <sys/syscall.h>
#endif

#include <string>

#include "os/descriptor_posix.hpp"
#include "os/scratch.hpp"

namespace ortwise::os {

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

}  // namespace ortwise::os
