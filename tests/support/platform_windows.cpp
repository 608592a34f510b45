#include <cwchar>

#include "support/os/api_windows.hpp"
#include "support/os/file_error.hpp"
#include "support/platform.hpp"

namespace ortwise::test {

std::vector<std::string> environment() {
  std::vector<std::string> entries;
  wchar_t* block = ::GetEnvironmentStringsW();
  for (const wchar_t* entry = block; *entry != 0; entry += std::wcslen(entry) + 1) {
    // Those hold each drive's working directory.
    if (*entry != L'=') entries.push_back(os::narrow(entry));
  }
  ::FreeEnvironmentStringsW(block);
  return entries;
}

void unset_variable(const std::string& name) {
  os::set_variable(name, "");
  ::SetEnvironmentVariableW(os::widen(name).c_str(), nullptr);
}

void make_pipe(const os::Path& file) { os::fail("make", file, ENOTSUP); }

const void* module_of(const void* address) {
  void* base = nullptr;
  return ::RtlPcToFileHeader(const_cast<void*>(address), &base);
}

}  // namespace ortwise::test
