#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <string>
#include <string_view>
#include <utility>

#include "support/os/files.hpp"

namespace ortwise::os {

/// Closes a kernel object. Both of Windows' ways to say "none" become null.
class Handle {
 public:
  explicit Handle(HANDLE handle = nullptr)
      : handle_(handle == INVALID_HANDLE_VALUE ? nullptr : handle) {}
  Handle(Handle&& other) noexcept : handle_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Handle() {
    if (handle_ != nullptr) ::CloseHandle(handle_);
  }

  [[nodiscard]] HANDLE get() const { return handle_; }
  [[nodiscard]] HANDLE release() { return std::exchange(handle_, nullptr); }
  explicit operator bool() const { return handle_ != nullptr; }

 private:
  HANDLE handle_;
};

[[nodiscard]] inline std::uint64_t joined(DWORD high, DWORD low) {
  return (std::uint64_t{high} << 32U) | low;
}

[[nodiscard]] inline OVERLAPPED at_offset(std::uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32U);
  return place;
}

/// Between UTF-8 and UTF-16, whatever the code page. Invalid text becomes U+FFFD.
[[nodiscard]] std::wstring widen(std::string_view text);
[[nodiscard]] std::string narrow(std::wstring_view text);

/// The system's message, without its full stop.
[[nodiscard]] std::string error_text(DWORD error);

/// Opens a file or a folder, and leaves others free to write, rename and delete it.
[[nodiscard]] Handle open_shared(const Path& path, DWORD access, DWORD creation = OPEN_EXISTING);

/// Throws io, also for a folder.
[[nodiscard]] Handle open_to_read(const Path& file);

/// Throws io: "cannot `action` `file`".
[[noreturn]] void fail_with(std::string_view action, const Path& file,
                            DWORD error = ::GetLastError());

/// Calls `fill(buffer, size)`, which returns the text's length, or `size` or more if the buffer is
/// too small.
template <class Fill>
[[nodiscard]] std::wstring text_from(Fill fill) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(2 * text.size())) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

}  // namespace ortwise::os
