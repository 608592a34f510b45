#include <array>

#include "support/os/api_windows.hpp"
#include "support/os/installed_drivers.hpp"

namespace ortwise::os {
namespace {

// The device classes Display and ComputeAccelerator.
constexpr std::array classes{
    LR"(SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318})",
    LR"(SYSTEM\CurrentControlSet\Control\Class\{f01a9d53-3ff6-48d2-9f97-c8a7004be10c})"};

// The registry allows no longer name for a key.
using Text = std::array<wchar_t, 256>;

std::string value_of(HKEY key, const Text& device, const wchar_t* name) {
  Text text{};
  DWORD size = sizeof text;
  const auto status =
      ::RegGetValueW(key, device.data(), name, RRF_RT_REG_SZ, nullptr, text.data(), &size);
  return status == ERROR_SUCCESS ? narrow(text.data()) : "";
}

}  // namespace

std::set<std::pair<std::string, std::string>> installed_drivers() {
  std::set<std::pair<std::string, std::string>> drivers;
  for (const wchar_t* path : classes) {
    HKEY key = nullptr;
    if (::RegOpenKeyExW(HKEY_LOCAL_MACHINE, path, 0, KEY_READ, &key) != ERROR_SUCCESS) continue;
    Text device{};
    for (DWORD i = 0; ::RegEnumKeyW(key, i, device.data(), DWORD{device.size()}) == ERROR_SUCCESS;
         ++i) {
      std::string version = value_of(key, device, L"DriverVersion");
      // Windows' own go with its build, and Remote Desktop's comes and goes.
      if (version.empty() || value_of(key, device, L"ProviderName") == "Microsoft") continue;
      drivers.emplace(value_of(key, device, L"DriverDesc"), std::move(version));
    }
    ::RegCloseKey(key);
  }
  return drivers;
}

}  // namespace ortwise::os
