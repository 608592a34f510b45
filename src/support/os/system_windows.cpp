#include "support/os/api_windows.hpp"

// It needs windows.h first.
#include <psapi.h>

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "support/os/cores.hpp"
#include "support/os/library.hpp"
#include "support/os/system.hpp"

namespace ortwise::os {
namespace {

template <class Function>
Function* native(const char* name) {
  return reinterpret_cast<Function*>(Library("ntdll.dll").symbol(name));
}

// A mask covers one group of up to 64 CPUs; a process on a larger machine may use every group.
ULONG_PTR affinity() {
  ULONG_PTR ours = 0;
  ULONG_PTR all = 0;
  ::GetProcessAffinityMask(::GetCurrentProcess(), &ours, &all);
  return ours == all ? 0 : ours;
}

}  // namespace

std::string_view platform() { return "windows"; }

// GetVersionEx answers according to the program's manifest.
std::string kernel_version() {
  OSVERSIONINFOW version{.dwOSVersionInfoSize = sizeof version};
  native<LONG WINAPI(OSVERSIONINFOW*)>("RtlGetVersion")(&version);
  DWORD update = 0;
  DWORD size = sizeof update;
  ::RegGetValueW(HKEY_LOCAL_MACHINE, LR"(SOFTWARE\Microsoft\Windows NT\CurrentVersion)", L"UBR",
                 RRF_RT_REG_DWORD, nullptr, &update, &size);
  return fmt::format("{}.{}.{}.{}", version.dwMajorVersion, version.dwMinorVersion,
                     version.dwBuildNumber, update);
}

// Setting the clock moves the time of boot, and the bias with it.
std::string boot_id() {
  constexpr int time_of_day = 3;
  struct {
    std::int64_t boot, now, zone_bias, zone, boot_bias, sleep_bias;
  } times{};
  native<LONG WINAPI(int, void*, ULONG, ULONG*)>("NtQuerySystemInformation")(time_of_day, &times,
                                                                             sizeof times, nullptr);
  return std::to_string(times.boot - times.boot_bias);
}

std::optional<std::string> raw_variable(const std::string& name) {
  const std::wstring key = widen(name);
  if (::GetEnvironmentVariableW(key.c_str(), nullptr, 0) == 0) return std::nullopt;
  return narrow(text_from([&](wchar_t* buffer, DWORD size) {
    return ::GetEnvironmentVariableW(key.c_str(), buffer, size);
  }));
}

// The C library has a copy of its own, and takes an empty value to mean unset.
void set_variable(const std::string& name, const std::string& value) {
  ::_wputenv(widen(name + '=' + value).c_str());
  ::SetEnvironmentVariableW(widen(name).c_str(), widen(value).c_str());
}

Path user_cache_folder() {
  const Path data = user_data_folder();
  return data.empty() ? data : data / "cache";
}

// Not the roaming folder: plans and runtimes belong to one machine.
Path user_data_folder() { return variable("LOCALAPPDATA").value_or(""); }

std::vector<int> allowed_cpus() {
  const ULONG_PTR mask = affinity();
  const int count = mask != 0 ? int{8 * sizeof mask}
                              : static_cast<int>(::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
  std::vector<int> cpus;
  for (int cpu = 0; cpu < std::max(count, 1); ++cpu) {
    if (mask == 0 || ((mask >> cpu) & 1U) != 0) cpus.push_back(cpu);
  }
  return cpus;
}

std::optional<int> allowed_cores() {
  using Entry = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  DWORD size = 0;
  ::GetLogicalProcessorInformationEx(RelationProcessorCore, nullptr, &size);
  std::vector<std::byte> table(size);
  const auto entry = [&](DWORD at) { return reinterpret_cast<Entry*>(table.data() + at); };
  if (::GetLogicalProcessorInformationEx(RelationProcessorCore, entry(0), &size) == 0) return {};
  const ULONG_PTR mask = affinity();
  int cores = 0;
  for (DWORD at = 0; at < size; at += entry(at)->Size) {
    const GROUP_AFFINITY& core = entry(at)->Processor.GroupMask[0];
    if (mask == 0 || (core.Group == 0 && (core.Mask & mask) != 0)) ++cores;
  }
  return std::max(cores, 1);
}

std::uint64_t physical_memory_bytes() {
  MEMORYSTATUSEX memory{.dwLength = sizeof memory};
  ::GlobalMemoryStatusEx(&memory);
  return memory.ullTotalPhys;
}

double process_cpu_seconds() {
  FILETIME unused{};
  FILETIME kernel{};
  FILETIME user{};
  ::GetProcessTimes(::GetCurrentProcess(), &unused, &unused, &kernel, &user);
  const auto ticks = [](FILETIME time) {
    return (time.dwHighDateTime * 0x1p32) + time.dwLowDateTime;
  };
  return (ticks(kernel) + ticks(user)) * 1e-7;
}

std::uint64_t peak_memory_bytes() {
  PROCESS_MEMORY_COUNTERS counters{};
  ::K32GetProcessMemoryInfo(::GetCurrentProcess(), &counters, sizeof counters);
  return counters.PeakWorkingSetSize;
}

}  // namespace ortwise::os
