#include <dlfcn.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#else
#include <link.h>
#endif

#include <array>
#include <stdexcept>

#include "support/base/fork.hpp"
#include "support/base/text.hpp"
#include "support/os/library.hpp"
#include "support/os/system.hpp"

namespace ortwise::os {

// RTLD_LOCAL, so that two runtimes in one process keep their symbols apart.
Library::Library(const Path& file) {
  const ForkFence fence;
  handle_ = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) throw std::runtime_error(::dlerror());
}

void* Library::symbol(const char* name) const {
  static void* const plain = ::dlsym(RTLD_DEFAULT, plain_lookup_name);
  return (plain != nullptr ? reinterpret_cast<decltype(&::dlsym)>(plain) : ::dlsym)(handle_, name);
}

Path module_file() {
  Dl_info info{};
  const bool known = ::dladdr(reinterpret_cast<void*>(&module_file), &info) != 0;
  // For the executable, dladdr gives argv[0], which need not be a path.
  for (const Path& library : loaded_libraries()) {
    if (known && library == info.dli_fname) return std::filesystem::absolute(library);
  }
  return executable_file();
}

#ifdef __APPLE__

std::vector<Path> loaded_libraries() {
  std::vector<Path> files;
  for (std::uint32_t i = 1; i < _dyld_image_count(); ++i) {
    if (const char* name = _dyld_get_image_name(i)) files.emplace_back(name);
  }
  return files;
}

Path executable_file() {
  std::array<char, 4096> name{};
  auto size = static_cast<std::uint32_t>(name.size());
  std::error_code ignored;
  if (_NSGetExecutablePath(name.data(), &size) != 0) return {};
  return std::filesystem::canonical(name.data(), ignored);
}

std::string library_file_name(const std::string& name) { return "lib" + name + ".dylib"; }

std::vector<Path> system_library_folders() {
  std::vector<Path> folders = path_list("DYLD_LIBRARY_PATH");
  folders.insert(folders.end(), {"/opt/homebrew/lib", "/usr/local/lib"});
  return folders;
}

#else

std::vector<Path> loaded_libraries() {
  std::vector<Path> files;
  // glibc does not free the lock on its list of libraries in a forked child.
  const ForkFence fence;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* list) {
        if (contains(info->dlpi_name, "/")) {
          static_cast<std::vector<Path>*>(list)->emplace_back(info->dlpi_name);
        }
        return 0;
      },
      &files);
  return files;
}

Path executable_file() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::string library_file_name(const std::string& name) { return "lib" + name + ".so"; }

std::vector<Path> system_library_folders() {
  std::vector<Path> folders = path_list("LD_LIBRARY_PATH");
  folders.insert(folders.end(), {"/usr/local/lib", "/usr/local/lib64",
                                 "/usr/lib/" + std::string(architecture()) + "-linux-gnu",
                                 "/usr/lib64", "/usr/lib", "/opt/onnxruntime/lib"});
  return folders;
}

#endif

}  // namespace ortwise::os
