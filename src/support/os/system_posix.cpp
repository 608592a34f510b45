#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>
#ifdef __APPLE__
#include <TargetConditionals.h>
#include <sys/sysctl.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <numeric>
#include <thread>

#include "support/base/fork.hpp"
#include "support/base/text.hpp"
#include "support/os/cores.hpp"
#include "support/os/system.hpp"

namespace ortwise::os {
namespace {

// setenv may move the array that getenv walks.
std::mutex environment_mutex;

Path under_home(const std::string& xdg_variable, const Path& unix_folder, const Path& mac_folder) {
  if (Path folder = variable(xdg_variable).value_or(""); folder.is_absolute()) return folder;
  const auto home = variable("HOME");
  if (!home) return {};
  return *home / (platform() == "darwin" || platform() == "ios" ? mac_folder : unix_folder);
}

}  // namespace

std::string_view platform() {
#ifdef __ANDROID__
  return "android";
#elif defined(__APPLE__)
  return TARGET_OS_IPHONE ? "ios" : "darwin";
#else
  return "linux";
#endif
}

std::string kernel_version() {
  utsname names{};
  ::uname(&names);
  return std::string(names.release) + ' ' + names.version;
}

std::string boot_id() {
#ifdef __APPLE__
  std::array<char, 64> id{};
  std::size_t size = id.size() - 1;
  ::sysctlbyname("kern.bootsessionuuid", id.data(), &size, nullptr, 0);
  return id.data();
#else
  return try_read_file("/proc/sys/kernel/random/boot_id").value_or("");
#endif
}

std::optional<std::string> raw_variable(const std::string& name) {
  const ForkFence fence;
  const std::scoped_lock lock(environment_mutex);
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) return std::nullopt;
  return value;
}

void set_variable(const std::string& name, const std::string& value) {
  const ForkFence fence;
  const std::scoped_lock lock(environment_mutex);
  ::setenv(name.c_str(), value.c_str(), 1);
}

Path user_cache_folder() { return under_home("XDG_CACHE_HOME", ".cache", "Library/Caches"); }

Path user_data_folder() {
  return under_home("XDG_DATA_HOME", ".local/share", "Library/Application Support");
}

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
#ifdef __linux__
  // The kernel refuses a mask that is smaller than its own.
  for (std::size_t sets = 1; sets <= 64 && cpus.empty(); sets *= 2) {
    std::vector<cpu_set_t> mask(sets);
    const std::size_t size = sets * sizeof(cpu_set_t);
    if (::sched_getaffinity(0, size, mask.data()) != 0) continue;
    for (std::size_t cpu = 0; cpu < size * 8; ++cpu) {
      if (CPU_ISSET_S(cpu, size, mask.data())) cpus.push_back(static_cast<int>(cpu));
    }
  }
#endif
  if (cpus.empty()) {
    cpus.resize(std::max(1U, std::thread::hardware_concurrency()));
    std::iota(cpus.begin(), cpus.end(), 0);
  }
  return cpus;
}

std::optional<int> allowed_cores() {
#ifdef __APPLE__
  int cores = 0;
  std::size_t size = sizeof cores;
  if (::sysctlbyname("hw.physicalcpu", &cores, &size, nullptr, 0) == 0) return cores;
#endif
  return std::nullopt;
}

std::uint64_t physical_memory_bytes() {
  return static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) *
         static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

double process_cpu_seconds() {
  timespec time{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) * 1e-9);
}

std::uint64_t peak_memory_bytes() {
  // Linux's ru_maxrss starts from the parent's size at the fork; VmHWM does not.
  for (const std::string& line : split(try_read_file("/proc/self/status").value_or(""), '\n')) {
    if (line.starts_with("VmHWM:")) return std::strtoull(&line[6], nullptr, 10) * 1024;
  }
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::uint64_t>(usage.ru_maxrss) * (platform() == "linux" ? 1024 : 1);
}

}  // namespace ortwise::os
