#include <ortwise/doctor.hpp>

#include <algorithm>

#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "base/text.hpp"
#include "doctor/checks.hpp"
#include "doctor/model_checks.hpp"
#include "hardware/devices.hpp"
#include "host/devices.hpp"
#include "host/vetting.hpp"
#include "providers/catalogue.hpp"

namespace ortwise::doctor_checks {
namespace {

// A bad variable is a finding, and the rest is examined as if it were unset. Bad options are the
// caller's mistake, and are thrown.
session::Request request_despite_variables(Options& options, Findings& variables) {
  try {
    return session::make_request(options);
  } catch (const Error& error) {
    const auto culprit = std::ranges::find_if(variables, [&](const Finding& finding) {
      return std::ranges::count(finding.evidence, error.message()) > 0;
    });
    if (culprit == variables.end()) throw;
    culprit->severity = Severity::error;
    options.policy = builtin_policy("default");
    return session::make_request(options);
  }
}

// A model is examined as a session would, which loads every runtime and relies on the CPU.
bool can_examine_a_model(const Probed& probed, const Findings& findings) {
  return probed.started.contains(providers::cpu().token) &&
         std::ranges::count(findings, "runtime-crashes", &Finding::code) == 0;
}

}  // namespace

Findings examine(const Options& options, const hardware::Root& root, const Model* model,
                 const os::Path& reduce_to) {
  Findings variables = check_variables();
  Options usable = options;
  Subject subject{.options = usable,
                  .request = request_despite_variables(usable, variables),
                  .cache = store::Cache(options.cache),
                  .root = root};
  subject.machine = host::vetted_machine(options, subject.cache);
  std::vector<std::string> doubts =
      host::find_devices(subject.machine.host, host::Depth::everything, subject.cache);
  subject.host = subject.machine.host;
  if (!root.is_live()) {
    subject.host = hardware::recorded_host(root);
    subject.host.available_providers = subject.machine.host.available_providers;
    doubts = root.warnings();
  }
  for (const std::string& doubt : doubts) subject.root.warn(doubt);

  // Among findings of one severity, causes come before what follows from them.
  Findings findings = std::move(variables);
  Probed probed;
  append(findings, check_wheels(subject));
  append(findings, check_runtimes(subject));
  append(findings, check_providers(subject, probed));
  append(findings, check_plugins(subject));
  append(findings, check_devices(subject, findings));
  append(findings, check_store(subject));
  append(findings, check_cpu(subject));
  apply_demands(subject, probed.working, findings);
  if (model != nullptr && can_examine_a_model(probed, findings)) {
    append(findings, check_model(*model, usable, probed.started, reduce_to));
  }
  // A trial that was stopped looks like one that timed out.
  if (options.stop.stop_requested()) {
    throw Error(ErrorCode::cancelled, "the examination was cancelled",
                "its stop token was signalled", "run it again with a fresh token");
  }
  std::ranges::stable_sort(findings, {}, &Finding::severity);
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
