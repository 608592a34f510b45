#include <algorithm>
#include <map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>
#include <ortwise/host.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "os/files.hpp"
#include "providers/catalogue.hpp"

namespace ortwise {
namespace {

constexpr int host_file_version = 1;

// Later releases add fields, so an unknown key is passed over unless it is a slip for a known one.
class Fields {
 public:
  Fields(const Json& object, const std::string& origin, const std::vector<std::string>& known)
      : object_(object), origin_(origin) {
    if (!object.is_object()) expect_keys(object, known, origin);
    for (const auto& item : object.items()) {
      if (!did_you_mean(item.key(), known).empty()) expect_keys({{item.key(), 0}}, known, origin);
    }
  }

  // Null if the key is absent or null.
  const Json* find(const char* key, bool (Json::*is_right)() const noexcept,
                   const char* expected) const {
    if (!object_.contains(key) || object_[key].is_null()) return nullptr;
    if (!(object_[key].*is_right)()) throw_bad_field(origin_, key, expected, object_[key]);
    return &object_[key];
  }

  template <class T>
  void read(const char* key, bool (Json::*is_right)() const noexcept, const char* expected,
            T& target) const {
    if (const Json* value = find(key, is_right, expected)) value->get_to(target);
  }

  [[nodiscard]] std::string word(const char* key) const {
    std::string text;
    read(key, &Json::is_string, "text", text);
    return lower(trim(text));
  }

 private:
  const Json& object_;
  const std::string& origin_;
};

std::string usual_name(const std::string& name) {
  static const std::map<std::string, std::string> aliases{
      {"macos", "darwin"}, {"win32", "windows"}, {"amd64", "x86_64"},
      {"x64", "x86_64"},   {"x86-64", "x86_64"}, {"arm64", "aarch64"}};
  return aliases.contains(name) ? aliases.at(name) : name;
}

CpuBudget read_cpu(const Json& json, const std::string& origin) {
  const Fields fields(json, origin, {"allowed", "cores", "quota", "memory_bytes"});
  CpuBudget cpu;
  fields.read("allowed", &Json::is_number_unsigned, "a count", cpu.allowed);
  cpu.cores = cpu.allowed;
  fields.read("cores", &Json::is_number_unsigned, "a count", cpu.cores);
  if (const Json* quota = fields.find("quota", &Json::is_number, "a number")) {
    cpu.quota = quota->get<double>();
  }
  if (const Json* memory = fields.find("memory_bytes", &Json::is_number_unsigned, "a count")) {
    cpu.memory_bytes = memory->get<std::uint64_t>();
  }
  return cpu;
}

Device read_device(const Json& json, const std::string& origin) {
  const Fields fields(json, origin, {"family", "vendor", "name", "address", "usable", "reason"});
  Device device{.family = fields.word("family"), .vendor = fields.word("vendor")};
  if (std::ranges::count(std::array{"gpu", "npu", "tpu", "asic"}, device.family) == 0) {
    throw_bad_field(origin, "family", "gpu, npu, tpu or asic", json.value("family", Json()));
  }
  fields.read("name", &Json::is_string, "text", device.name);
  fields.read("address", &Json::is_string, "text", device.address);
  fields.read("usable", &Json::is_boolean, "true or false", device.usable);
  fields.read("reason", &Json::is_string, "text", device.reason);
  return device;
}

}  // namespace

Host read_host(const std::filesystem::path& file) {
  const std::string origin = "the host file " + file.string();
  const Json json = parse_json(os::read_file(file), origin);
  expect_version(json, host_file_version, origin);
  const Fields fields(json, origin, {"platform", "arch", "available_providers", "cpu", "devices"});

  Host host{.platform = usual_name(fields.word("platform")),
            .arch = usual_name(fields.word("arch"))};
  constexpr std::array platforms{"linux", "darwin", "windows", "android", "ios"};
  if (std::ranges::count(platforms, host.platform) == 0) {
    throw_bad_field(origin, "platform", "linux, darwin, windows, android or ios",
                    json.value("platform", Json()));
  }
  const Json names = json.value("available_providers", Json());
  if (!names.is_array() || !std::ranges::all_of(names, &Json::is_string)) {
    throw_bad_field(origin, "available_providers", "a list such as [\"CUDAExecutionProvider\"]",
                    names);
  }
  for (const Json& name : names) {
    host.available_providers.push_back(
        providers::spec_of(trim(name.get<std::string>()), origin).ort_name);
  }
  if (const Json* cpu = fields.find("cpu", &Json::is_object, "an object")) {
    host.cpu = read_cpu(*cpu, origin);
  }
  if (const Json* devices = fields.find("devices", &Json::is_array, "a list")) {
    host.devices.emplace();
    for (const Json& device : *devices) host.devices->push_back(read_device(device, origin));
  }
  return host;
}

}  // namespace ortwise
