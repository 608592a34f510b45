#include "support/os/api_windows.hpp"
#include "support/os/paths.hpp"

namespace ortwise::os {

Path real_path(const Path& path, std::error_code& error) {
  const Handle handle = open_shared(path, FILE_READ_ATTRIBUTES);
  const std::wstring name = text_from([&](wchar_t* buffer, DWORD size) {
    return handle ? ::GetFinalPathNameByHandleW(handle.get(), buffer, size, 0) : 0;
  });
  // Some RAM disks and shared folders cannot name a handle.
  if (name.empty()) return std::filesystem::canonical(path, error);
  error.clear();
  if (name.starts_with(LR"(\\?\UNC\)")) return L'\\' + name.substr(7);
  return name.starts_with(LR"(\\?\)") ? name.substr(4) : name;
}

void touch(const Path& path) {
  FILETIME now{};
  ::GetSystemTimeAsFileTime(&now);
  ::SetFileTime(open_shared(path, FILE_WRITE_ATTRIBUTES).get(), nullptr, nullptr, &now);
}

}  // namespace ortwise::os
