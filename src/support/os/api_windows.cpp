#include "support/os/api_windows.hpp"

#include <array>

#include <fmt/core.h>

#include "support/os/file_error.hpp"

namespace ortwise::os {

std::wstring widen(std::string_view text) {
  const auto size = static_cast<int>(text.size());
  std::wstring wide(text.size(), L'\0');
  wide.resize(static_cast<std::size_t>(
      ::MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size)));
  return wide;
}

std::string narrow(std::wstring_view text) {
  const auto size = static_cast<int>(text.size());
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(static_cast<std::size_t>(::WideCharToMultiByte(
      CP_UTF8, 0, text.data(), size, bytes.data(), 3 * size, nullptr, nullptr)));
  return bytes;
}

std::string error_text(DWORD error) {
  constexpr DWORD flags =
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  std::array<wchar_t, 512> buffer{};
  const DWORD length =
      ::FormatMessageW(flags, nullptr, error, 0, buffer.data(), DWORD{buffer.size()}, nullptr);
  std::string text = narrow({buffer.data(), length});
  text.erase(text.find_last_not_of(". \r\n") + 1);
  return text.empty() ? fmt::format("Windows error {}", error) : text;
}

Handle open_shared(const Path& path, DWORD access, DWORD creation) {
  constexpr DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  return Handle(::CreateFileW(path.c_str(), access, sharing, nullptr, creation,
                              FILE_FLAG_BACKUP_SEMANTICS, nullptr));
}

// The common failures read as they do on every other platform.
[[noreturn]] void fail_with(std::string_view action, const Path& file, DWORD error) {
  switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: fail(action, file, ENOENT);
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: fail(action, file, ENOSPC);
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT: fail(action, file, EACCES);
    case ERROR_INVALID_NAME:
    case ERROR_BAD_NETPATH: fail(action, file, ENOENT, error_text(error));
    default: fail(action, file, EIO, error_text(error));
  }
}

Handle open_to_read(const Path& file) {
  Handle handle = open_shared(file, GENERIC_READ);
  if (!handle) fail_with("read", file);
  BY_HANDLE_FILE_INFORMATION about{};
  ::GetFileInformationByHandle(handle.get(), &about);
  if ((about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) fail("read", file, EISDIR);
  return handle;
}

}  // namespace ortwise::os
