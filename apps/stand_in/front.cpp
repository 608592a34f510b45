// What a program sees of the stand-in. It is preloaded into every child of `ortwise exec`, shells
// included, so it needs nothing but the C library and does nothing until it is called.
//
// Its exports have no version, and so also satisfy an import such as OrtGetApiBase@VERS_1.28.2.

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <tuple>

#include <climits>

#include "stand_in/core.hpp"

namespace {

using Lookup = void* (*)(void*, const char*);
using FileName = std::array<char, PATH_MAX>;

constexpr const char* entry_name = "OrtGetApiBase";
constexpr std::string_view append_prefix = "OrtSessionOptionsAppendExecutionProvider_";

/// The handle of the first runtime that the program has opened by name.
std::atomic<void*> opened = nullptr;

Lookup plain() {
  static std::atomic<void*> found = nullptr;
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5", "GLIBC_2.0"}) {
    if (found == nullptr) found = ::dlvsym(RTLD_NEXT, "dlsym", version);
  }
  return reinterpret_cast<Lookup>(found.load());
}

Dl_info holder_of(const void* address) {
  Dl_info info{};
  if (::dladdr(address, &info) == 0 || info.dli_fname == nullptr) info = {.dli_fname = ""};
  return info;
}

bool is_ours(const void* address) {
  return holder_of(address).dli_fbase == holder_of(&opened).dli_fbase;
}

// In that library, if it is loaded, or in one that it needs.
void* find_from(const char* library, const char* name) {
  void* handle = ::dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* found = plain()(handle, name);
  ::dlclose(handle);
  return is_ours(found) ? nullptr : found;
}

std::string_view folder_of(std::string_view file) {
  // Not substr, which would need the C++ library for its exception.
  file.remove_suffix(file.size() - (file.rfind('/') + 1));
  return file;
}

// In the first loaded runtime that lies in that folder; with none, in any.
void* find_in_runtime(std::string_view folder, const char* name) {
  struct Search {
    std::string_view folder;
    const char* file;
  } search{folder, nullptr};
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
        auto& own = *static_cast<Search*>(data);
        std::string_view file = info->dlpi_name;
        if (!own.folder.empty() && folder_of(file) != own.folder) return 0;
        file.remove_prefix(folder_of(file).size());
        if (!file.starts_with("libonnxruntime.") && !file.starts_with("libonnxruntime-")) return 0;
        own.file = info->dlpi_name;
        return 1;
      },
      &search);
  return search.file != nullptr ? find_from(search.file, name) : nullptr;
}

// What the call would have reached without the stand-in. A Python extension's runtime is not among
// the global ones, so the caller's own libraries come first.
void* hidden(const void* caller, const char* name) {
  void* found = find_from(holder_of(caller).dli_fname, name);
  if (found == nullptr) found = plain()(RTLD_NEXT, name);
  if (found == nullptr && opened != nullptr) found = plain()(opened, name);
  if (found == nullptr) found = find_in_runtime({}, name);
  // The misses are nothing to the program.
  std::ignore = ::dlerror();
  return found;
}

void* in_core(const char* name) {
  static std::atomic<void*> core = nullptr;
  FileName own{};
  if (core == nullptr && ::realpath(holder_of(&opened).dli_fname, own.data()) != nullptr) {
    FileName file{};
    const std::string_view folder = folder_of(own.data());
    std::ignore = std::snprintf(file.data(), file.size(), "%.*slibortwise_onnxruntime_core.so",
                                static_cast<int>(folder.size()), own.data());
    core = ::dlopen(file.data(), RTLD_NOW | RTLD_LOCAL);
    if (core == nullptr) {
      std::ignore = std::fprintf(stderr, "ortwise: the program runs without it: %s\n", ::dlerror());
    }
  }
  return core != nullptr ? plain()(core, name) : nullptr;
}

const OrtApiBase* serve(void* entry) {
  const auto own = reinterpret_cast<OrtwiseEntry>(entry);
  if (void* base = in_core("ortwise_stand_in_base")) {
    return reinterpret_cast<decltype(&ortwise_stand_in_base)>(base)(own);
  }
  return own != nullptr ? own() : nullptr;
}

const OrtApiBase* serve_opened() { return serve(plain()(opened, entry_name)); }

OrtStatus* append(const void* caller, const char* name, OrtSessionOptions* options,
                  std::uintptr_t argument) {
  const auto own = reinterpret_cast<OrtwiseAppend>(hidden(caller, name));
  if (void* watch = in_core("ortwise_stand_in_append")) {
    return reinterpret_cast<decltype(&ortwise_stand_in_append)>(watch)(name + append_prefix.size(),
                                                                       own, options, argument);
  }
  return own != nullptr ? own(options, argument) : nullptr;
}

// For a program that opens its runtime itself.
[[gnu::noinline]] void* look_up_in_runtime(void* handle, const char* name) {
  void* found = plain()(handle, name);
  if (found == nullptr || is_ours(found)) return found;
  void* first = nullptr;
  if (!opened.compare_exchange_strong(first, handle) && plain()(first, name) != found) return found;
  // The program may close it, and open it again.
  ::dlopen(holder_of(found).dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  if (std::strcmp(name, entry_name) == 0) return reinterpret_cast<void*>(serve_opened);
  void* own = plain()(::dlopen(holder_of(&opened).dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
  std::ignore = ::dlerror();
  return own != nullptr ? own : found;
}

}  // namespace

extern "C" {

// NOLINTNEXTLINE(readability-identifier-naming)
const OrtApiBase* OrtGetApiBase() {
  const void* caller = __builtin_return_address(0);
  const Dl_info from = holder_of(caller);
  // A runtime and its providers call this too, and must get their own.
  void* entry = hidden(caller, entry_name);
  bool is_runtime = entry != nullptr && holder_of(entry).dli_fbase == from.dli_fbase;
  if (std::strstr(from.dli_fname, "/libonnxruntime_providers_") != nullptr) {
    void* beside = find_in_runtime(folder_of(from.dli_fname), entry_name);
    is_runtime = beside != nullptr;
    if (is_runtime) entry = beside;
  }
  return is_runtime ? reinterpret_cast<OrtwiseEntry>(entry)() : serve(entry);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ORTWISE_APPEND(provider)                                                             \
  OrtStatus* OrtSessionOptionsAppendExecutionProvider_##provider(OrtSessionOptions* options, \
                                                                 std::uintptr_t argument) {  \
    return append(__builtin_return_address(0),                                               \
                  "OrtSessionOptionsAppendExecutionProvider_" #provider, options, argument); \
  }
// NOLINTEND(bugprone-macro-parentheses)
ORTWISE_APPEND(ACL)
ORTWISE_APPEND(ArmNN)
ORTWISE_APPEND(CPU)
ORTWISE_APPEND(CUDA)
ORTWISE_APPEND(Dnnl)
ORTWISE_APPEND(MIGraphX)
ORTWISE_APPEND(OpenVINO)
ORTWISE_APPEND(ROCM)
ORTWISE_APPEND(Rknpu)
ORTWISE_APPEND(Tensorrt)
ORTWISE_APPEND(Tvm)
ORTWISE_APPEND(VSINPU)

void* ortwise_plain_dlsym(void* handle, const char* name) { return plain()(handle, name); }

// The C library goes by its caller's address, for RTLD_NEXT, so the last call has to be a jump.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
void* dlsym(void* __restrict handle, const char* __restrict name) noexcept {
  // A sanitizer calls this before its own strcmp works.
  if (handle != RTLD_NEXT && handle != RTLD_DEFAULT &&
      (std::strcmp(name, entry_name) == 0 ||
       std::strncmp(name, append_prefix.data(), append_prefix.size()) == 0)) {
    return look_up_in_runtime(handle, name);
  }
  return plain()(handle, name);
}
}
