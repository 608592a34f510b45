#include "support/os/api_windows.hpp"

// It needs windows.h first.
#include <psapi.h>

#include <stdexcept>

#include "support/os/library.hpp"
#include "support/os/system.hpp"

namespace ortwise::os {
namespace {

Path file_of(HMODULE module) {
  return text_from(
      [&](wchar_t* buffer, DWORD size) { return ::GetModuleFileNameW(module, buffer, size); });
}

std::string loader_message(const Path& file, DWORD error) {
  // Windows says "not found" of the library itself, whichever of those it needs is missing.
  if (error == ERROR_MOD_NOT_FOUND && file.has_parent_path() && stamp(file)) {
    return "a DLL that it needs is missing, such as the Visual C++ runtime";
  }
  return error == ERROR_BAD_EXE_FORMAT ? "it is not a DLL for this machine" : error_text(error);
}

}  // namespace

// What it needs comes from its own folder first, and never from the working directory or PATH.
Library::Library(const Path& file) {
  const bool bare = !file.has_parent_path();
  const Path name = bare ? file : absolute(file).make_preferred();
  const DWORD search = bare ? LOAD_LIBRARY_SEARCH_SYSTEM32
                            : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
  DWORD mode = 0;
  ::SetThreadErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX, &mode);
  handle_ = ::LoadLibraryExW(name.c_str(), nullptr, search);
  const DWORD error = ::GetLastError();
  ::SetThreadErrorMode(mode, nullptr);
  if (handle_ == nullptr) {
    throw std::runtime_error(file.string() + ": " + loader_message(file, error));
  }
}

void* Library::symbol(const char* name) const {
  return reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(handle_), name));
}

std::vector<Path> loaded_libraries() {
  std::vector<HMODULE> modules;
  DWORD needed = 256 * sizeof(HMODULE);
  while (needed > modules.size() * sizeof(HMODULE)) {
    modules.resize(needed / sizeof(HMODULE));
    if (::K32EnumProcessModules(::GetCurrentProcess(), modules.data(), needed, &needed) == 0) {
      return {};
    }
  }
  modules.resize(needed / sizeof(HMODULE));
  std::erase(modules, ::GetModuleHandleW(nullptr));
  std::vector<Path> files;
  for (HMODULE module : modules) files.push_back(file_of(module));
  return files;
}

Path executable_file() { return file_of(nullptr); }

Path module_file() {
  constexpr DWORD flags =
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  static const wchar_t inside = 0;
  HMODULE module = nullptr;
  ::GetModuleHandleExW(flags, &inside, &module);
  return file_of(module);
}

std::string library_file_name(const std::string& name) { return name + ".dll"; }

// Windows ships an onnxruntime.dll of its own in System32, so the application's folder is first.
std::vector<Path> system_library_folders() {
  std::vector<Path> folders = path_list("PATH");
  folders.insert(folders.begin(), executable_file().parent_path());
  return folders;
}

}  // namespace ortwise::os
