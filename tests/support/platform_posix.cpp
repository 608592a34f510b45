#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "support/os/file_error.hpp"
#include "support/platform.hpp"

namespace ortwise::test {

std::vector<std::string> environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

void unset_variable(const std::string& name) { ::unsetenv(name.c_str()); }

void make_pipe(const os::Path& file) {
  if (::mkfifo(file.c_str(), 0600) != 0) os::fail("make", file);
}

const void* module_of(const void* address) {
  Dl_info info{};
  return ::dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

}  // namespace ortwise::test
