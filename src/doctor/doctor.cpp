#include <ortwise/doctor.hpp>

#include <algorithm>

#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "doctor/checks.hpp"
#include "doctor/model_checks.hpp"
#include "machine/hardware/devices.hpp"
#include "machine/host/devices.hpp"
#include "machine/providers/catalogue.hpp"
#include "support/base/text.hpp"

namespace ortwise::doctor_checks {
namespace {

// A bad variable is a finding, and the rest is examined as if it were unset. Bad options are the
// caller's mistake, and are thrown.
decide::Request request_despite_variables(Options& options, Findings& variables) {
  try {
    return decide::make_request(options);
  } catch (const Error& error) {
    const auto culprit = std::ranges::find_if(variables, [&](const Finding& finding) {
      return std::ranges::count(finding.evidence, error.message()) > 0;
    });
    if (culprit == variables.end()) throw;
    culprit->severity = Severity::error;
    options.policy = builtin_policy("default");
    return decide::make_request(options);
  }
}

// A model is examined as a session would, which loads the first runtime and relies on the CPU.
bool can_examine_a_model(const Probed& probed, const host::Machine& machine) {
  return probed.started.contains(providers::cpu().token) &&
         std::ranges::none_of(machine.inventory.rejected, &runtime::Rejected::ends_sessions);
}

}  // namespace

Findings examine(const Options& options, const hardware::Root& root, const Model* model,
                 const os::Path& reduce_to) {
  Findings variables = check_variables();
  Options usable = options;
  Setup setup{.options = usable,
              .request = request_despite_variables(usable, variables),
              .cache = store::Cache(options.cache),
              .root = root};
  constexpr auto extent = runtime::Extent::distrust_all;
  setup.machine = host::machine_with(
      runtime::discover(options.runtime, setup.cache, extent, options.stop), setup.cache, extent);
  std::vector<std::string> doubts =
      host::find_devices(setup.machine.host, host::Depth::everything, setup.cache);
  setup.host = setup.machine.host;
  if (!root.is_live()) {
    setup.host = hardware::recorded_host(root);
    setup.host.available_providers = setup.machine.host.available_providers;
    doubts = root.warnings();
  }
  for (const std::string& doubt : doubts) setup.root.warn(doubt);

  // Among findings of one severity, causes come before what follows from them.
  Findings findings = std::move(variables);
  Probed probed;
  append(findings, check_wheels(setup));
  append(findings, check_runtimes(setup));
  append(findings, check_providers(setup, probed));
  append(findings, check_plugins(setup));
  append(findings, check_devices(setup, findings));
  append(findings, check_store(setup));
  append(findings, check_cpu(setup));
  apply_demands(setup, probed.working, findings);
  if (model != nullptr && can_examine_a_model(probed, setup.machine)) {
    append(findings, check_model(*model, usable, probed.started, reduce_to));
  }
  // A trial that was stopped looks like one that timed out.
  if (options.stop.stop_requested()) {
    throw Error(ErrorCode::cancelled, "the examination was cancelled",
                "its stop token was signalled", "run it again with a fresh token");
  }
  // Installing libraries is of no use until the driver works.
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::pair(finding.severity, !finding.code.starts_with("driver-"));
  });
  return findings;
}

}  // namespace ortwise::doctor_checks

namespace ortwise {

std::vector<Finding> doctor(const Options& options) {
  return doctor_checks::examine(options, hardware::Root::live());
}

std::vector<Finding> doctor(const Model& model, const Options& options,
                            const std::filesystem::path& reduce_to) {
  return doctor_checks::examine(options, hardware::Root::live(), &model, reduce_to);
}

std::string to_json(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"severity", to_string(finding.severity)},
                    {"code", finding.code},
                    {"provider", finding.provider},
                    {"summary", finding.summary},
                    {"evidence", finding.evidence},
                    {"remedy", finding.remedy}});
  }
  return dump_json({{"version", 1}, {"findings", list}}, 2);
}

}  // namespace ortwise
