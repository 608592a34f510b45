#include <windows.h>

#include <array>
#include <cstdio>

#include "native.hpp"

namespace fake {

std::filesystem::path own_file() {
  static const wchar_t inside = 0;
  HMODULE module = nullptr;
  ::GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, &inside, &module);
  std::array<wchar_t, 4096> name{};
  ::GetModuleFileNameW(module, name.data(), DWORD{name.size()});
  return name.data();
}

void* load_symbol(const std::filesystem::path& library, const char* name) {
  HMODULE module = ::LoadLibraryExW(library.c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
  return module == nullptr ? nullptr : reinterpret_cast<void*>(::GetProcAddress(module, name));
}

std::optional<std::string> variable(const char* name) {
  std::array<char, 256> value{};
  if (::GetEnvironmentVariableA(name, nullptr, 0) == 0) return std::nullopt;
  ::GetEnvironmentVariableA(name, value.data(), DWORD{value.size()});
  return value.data();
}

void set_variable(const char* name, const std::optional<std::string>& value) {
  ::SetEnvironmentVariableA(name, value ? value->c_str() : nullptr);
}

int process_id() { return static_cast<int>(::GetCurrentProcessId()); }

void append_to(const std::filesystem::path& file, const std::string& line) {
  constexpr DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  HANDLE out =
      ::CreateFileW(file.c_str(), FILE_APPEND_DATA, sharing, nullptr, OPEN_ALWAYS, 0, nullptr);
  if (out == INVALID_HANDLE_VALUE) return;
  DWORD written = 0;
  ::WriteFile(out, line.data(), static_cast<DWORD>(line.size()), &written, nullptr);
  ::CloseHandle(out);
}

void on_fork(void (* /*action*/)()) {}

// Windows writes none. Dialogs are for the worker to forbid.
void forbid_core_dumps() {}

void crash() {
  void* sealed = ::VirtualAlloc(nullptr, 1, MEM_RESERVE, PAGE_NOACCESS);
  std::fflush(stderr);
  *static_cast<volatile char*>(sealed) = 0;
}

}  // namespace fake
