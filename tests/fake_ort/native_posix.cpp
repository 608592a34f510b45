#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <tuple>

#include "native.hpp"

namespace fake {

std::filesystem::path own_file() {
  Dl_info info{};
  ::dladdr(reinterpret_cast<void*>(&own_file), &info);
  return std::filesystem::absolute(info.dli_fname);
}

void* load_symbol(const std::filesystem::path& library, const char* name) {
  void* handle = library.empty() ? nullptr : ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  return handle == nullptr ? nullptr : ::dlsym(handle, name);
}

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

void set_variable(const char* name, const std::optional<std::string>& value) {
  value ? ::setenv(name, value->c_str(), 1) : ::unsetenv(name);
}

int process_id() { return ::getpid(); }

void append_to(const std::filesystem::path& file, const std::string& line) {
  const int out = ::open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
  if (out < 0) return;
  std::ignore = ::write(out, line.data(), line.size());
  ::close(out);
}

void on_fork(void (*action)()) { ::pthread_atfork(nullptr, nullptr, action); }

void forbid_core_dumps() {
  const rlimit none{};
  ::setrlimit(RLIMIT_CORE, &none);
}

void crash() {
  // A sanitizer's handler would turn the signal into an exit status.
  std::signal(SIGSEGV, SIG_DFL);
  std::raise(SIGSEGV);
}

}  // namespace fake
