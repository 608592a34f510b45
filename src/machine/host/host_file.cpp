#include "machine/host/host_file.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>
#include <ortwise/json.hpp>

#include "machine/hardware/devices.hpp"
#include "machine/providers/catalogue.hpp"
#include "support/base/document.hpp"
#include "support/base/text.hpp"
#include "support/os/files.hpp"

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

  template <class T>
  [[nodiscard]] std::optional<T> count(const char* key) const {
    const Json* value = find(key, &Json::is_number_unsigned, "a count");
    if (value == nullptr) return std::nullopt;
    if (!std::in_range<T>(value->get<std::uint64_t>())) {
      throw_bad_field(origin_, key, "a smaller count", *value);
    }
    return value->get<T>();
  }

  [[nodiscard]] bool flag(const char* key, bool otherwise) const {
    read(key, &Json::is_boolean, "true or false", otherwise);
    return otherwise;
  }

  [[nodiscard]] std::string text(const char* key) const {
    std::string value;
    read(key, &Json::is_string, "text", value);
    return value;
  }

  [[nodiscard]] std::vector<std::string> texts(const char* key) const {
    const Json* list = find(key, &Json::is_array, "a list of texts");
    if (list == nullptr) return {};
    if (!std::ranges::all_of(*list, &Json::is_string)) {
      throw_bad_field(origin_, key, "a list of texts", *list);
    }
    return *list;
  }

  [[nodiscard]] std::string word(const char* key) const { return lower(trim(text(key))); }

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
  const Fields fields(json, origin,
                      {"allowed", "cores", "quota", "memory_bytes", "model", "features"});
  CpuBudget cpu{.allowed = fields.count<int>("allowed").value_or(1),
                .memory_bytes = fields.count<std::uint64_t>("memory_bytes"),
                .model = fields.text("model"),
                .features = fields.texts("features")};
  cpu.cores = fields.count<int>("cores").value_or(cpu.allowed);
  if (const Json* quota = fields.find("quota", &Json::is_number, "a number")) {
    cpu.quota = quota->get<double>();
  }
  return cpu;
}

Device read_device(const Json& json, const std::string& origin) {
  const Fields fields(json, origin,
                      {"family", "vendor", "name", "address", "usable", "reason", "hidden",
                       "memory_bytes", "memory_nominal", "integrated", "driver", "providers",
                       "ordinal", "nodes", "parts", "host_chips"});
  Device device{.family = fields.word("family"),
                .vendor = fields.word("vendor"),
                .name = fields.text("name"),
                .address = fields.text("address"),
                .usable = fields.flag("usable", true),
                .reason = fields.text("reason"),
                .hidden = fields.flag("hidden", false),
                .memory_bytes = fields.count<std::uint64_t>("memory_bytes"),
                .memory_nominal = fields.flag("memory_nominal", false),
                .integrated = fields.flag("integrated", false),
                .driver = fields.text("driver"),
                .providers = fields.texts("providers"),
                .ordinal = fields.count<int>("ordinal"),
                .nodes = fields.texts("nodes"),
                .host_chips = fields.count<int>("host_chips").value_or(1)};
  for (std::string& token : device.providers) token = lower(trim(token));
  if (std::ranges::count(std::array{"gpu", "npu", "tpu", "asic"}, device.family) == 0) {
    throw_bad_field(origin, "family", "gpu, npu, tpu or asic", json.value("family", Json()));
  }
  if (const Json* parts = fields.find("parts", &Json::is_array, "a list")) {
    for (const Json& item : *parts) {
      const Fields part(item, origin, {"name", "memory_bytes", "nodes"});
      device.parts.push_back(
          {part.text("name"), part.count<std::uint64_t>("memory_bytes"), part.texts("nodes")});
    }
  }
  return device;
}

// Fills in what a file that was written by hand leaves out.
std::vector<Device> read_devices(const Json& list, const Host& host, const std::string& origin) {
  std::vector<Device> devices;
  for (const Json& item : list) devices.push_back(read_device(item, origin));
  const auto chips = std::ranges::count_if(
      devices, [](const Device& device) { return device.family == "tpu" && device.usable; });
  for (std::size_t i = 0; i < devices.size(); ++i) {
    Device& device = devices[i];
    if (!list[i].contains("providers")) device.providers = hardware::providers_for(device, host);
    if (!list[i].contains("host_chips") && device.family == "tpu") {
      device.host_chips = static_cast<int>(chips);
    }
  }
  return devices;
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Host parse_host(std::string_view text, const std::string& origin) {
  const Json json = parse_document(text, origin);
  expect_version(json, host_file_version, origin);
  const Fields fields(
      json, origin,
      {"platform", "arch", "available_providers", "cpu", "devices", "devices_complete"});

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
    host.devices = read_devices(*devices, host, origin);
  }
  host.devices_complete = fields.flag("devices_complete", true);
  return host;
}

}  // namespace

Host read_host(const std::filesystem::path& file) {
  return parse_host(os::read_file(file), "the host file " + file.string());
}

Host host_from_json(std::string_view json) { return parse_host(json, "the host's description"); }

std::string to_json(const Host& host) { return dump_json(host::host_json(host), 2); }

Json host::device_json(const Device& device) {
  Json parts = Json::array();
  for (const DevicePart& part : device.parts) {
    parts.push_back(
        {{"name", part.name}, {"memory_bytes", or_null(part.memory_bytes)}, {"nodes", part.nodes}});
  }
  Json json{{"family", device.family},
            {"vendor", device.vendor},
            {"name", device.name},
            {"address", device.address},
            {"memory_bytes", or_null(device.memory_bytes)},
            {"usable", device.usable},
            {"reason", device.reason},
            {"hidden", device.hidden},
            {"memory_nominal", device.memory_nominal},
            {"integrated", device.integrated},
            {"driver", device.driver},
            {"providers", device.providers},
            {"ordinal", or_null(device.ordinal)},
            {"nodes", device.nodes},
            {"parts", parts}};
  if (device.family == "tpu") json["host_chips"] = device.host_chips;
  return json;
}

Json host::host_json(const Host& host) {
  Json json{{"version", host_file_version},
            {"platform", host.platform},
            {"arch", host.arch},
            {"available_providers", host.available_providers},
            {"cpu",
             {{"model", host.cpu.model},
              {"allowed", host.cpu.allowed},
              {"cores", host.cpu.cores},
              {"quota", or_null(host.cpu.quota)},
              {"memory_bytes", or_null(host.cpu.memory_bytes)},
              {"features", host.cpu.features}}}};
  if (!host.devices) return json;
  json["devices_complete"] = host.devices_complete;
  json["devices"] = Json::array();
  for (const Device& device : *host.devices) json["devices"].push_back(device_json(device));
  return json;
}

}  // namespace ortwise
