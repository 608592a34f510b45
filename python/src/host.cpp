#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include <ortwise/error.hpp>
#include <ortwise/json.hpp>

#include "machine/host/devices.hpp"
#include "machine/host/machine.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/schedule/matching.hpp"
#include "machine/schedule/schedulers.hpp"
#include "options.hpp"
#include "support/base/log.hpp"

namespace ortwise::python {
namespace {

// Unlike `detect_host`, it asks every driver afresh and needs no runtime.
std::string this_machine(const HeldOptions& held) {
  Host found = host::bare_host();
  try {
    found = detect_host(held.options.runtime);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::no_runtime) throw;
  }
  for (const auto& warning :
       host::find_devices(found, host::Depth::everything, store::Cache(false))) {
    log(LogLevel::warning, warning);
  }
  return to_json(found);
}

nb::tuple requirement_parts(const std::string& text) {
  const Requirement requirement = parse_requirement(text);
  return nb::make_tuple(to_string(requirement), schedule::name_of(requirement.kind),
                        requirement.min_count, requirement.min_memory_bytes);
}

std::string ray_job(const std::string& requirement, const std::vector<std::string>& fleet_json) {
  std::vector<Host> fleet(fleet_json.size());
  std::ranges::transform(fleet_json, fleet.begin(), host_from_json);
  return schedule::ray_job(parse_requirement(requirement), fleet);
}

std::string why_unmet(const std::string& requirement, const std::string& host_json) {
  return schedule::match(parse_requirement(requirement), host_from_json(host_json)).reason;
}

}  // namespace

void bind_host(nb::module_& module) {
  module.def("this_machine", this_machine, nb::call_guard<WithoutGil>());
  module.def("read_host",
             [](const std::filesystem::path& file) { return to_json(read_host(file)); });
  module.def("complete_host",
             [](const std::string& json) { return to_json(host_from_json(json)); });
  module.def("parse_requirement", requirement_parts);
  module.def("ray_node",
             [](const std::string& json) { return schedule::ray_node(host_from_json(json)); });
  module.def("ray_job", ray_job);
  module.def(
      "available_providers",
      [](const HeldOptions& held) { return detect_host(held.options.runtime).available_providers; },
      nb::call_guard<WithoutGil>());
  module.def("has_device_memory", [](const std::string& name) {
    return !providers::spec_of(name).device_memory.empty();
  });
  module.def("why_unmet", why_unmet);
  module.def("ort_name", [](const std::string& name) { return providers::spec_of(name).ort_name; });
}

}  // namespace ortwise::python
