#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "diagnose/libraries.hpp"
#include "doctor/checks.hpp"
#include "providers/catalogue.hpp"
#include "providers/remedies.hpp"

namespace ortwise::doctor_checks {
namespace {

// Without a device a plugin does not give its name, but its file name has it.
const providers::ProviderSpec* spec_in_name(const os::Path& file) {
  const std::string name = lower(file.filename().string());
  if (contains(name, "tensorrt_rtx")) return &providers::spec_of("nvrtx");
  for (const providers::ProviderSpec* spec : providers::catalogue()) {
    if (contains(name, spec->token)) return spec;
  }
  return nullptr;
}

Findings why_idle(const host::Plugin& plugin, const providers::ProviderSpec* spec) {
  const std::string& problem = plugin.problem;
  if (!plugin.runtime.empty()) {
    return {{.code = "plugin-without-device",
             .summary = problem,
             .remedy = spec == nullptr ? "install the driver of its device, or remove the plugin"
                                       : spec->start_remedy(problem)}};
  }
  if (providers::mentions(
          problem, {"needs onnx runtime", "api version", "runtime version", "ort version"})) {
    return {{.code = "plugin-needs-newer-runtime",
             .summary = problem,
             .remedy = "run 'ortwise runtimes install cpu' to get the newest, which it can use"}};
  }
  Findings findings = diagnose::library_findings(plugin.path, problem);
  std::erase_if(findings, std::not_fn(diagnose::is_obstacle));
  for (Finding& finding : findings) finding.summary = "does not load: " + finding.summary;
  if (!findings.empty()) return findings;
  return {{.code = "plugin-failed",
           .summary = problem,
           .remedy = "update the plugin, its driver and ONNX Runtime, or remove the plugin"}};
}

}  // namespace

Findings check_plugins(const Subject& subject) {
  Findings findings;
  for (const host::Plugin& plugin : subject.machine.plugins) {
    if (plugin.problem.empty()) continue;
    const providers::ProviderSpec* spec = spec_in_name(plugin.path);
    for (Finding& finding : why_idle(plugin, spec)) {
      finding.severity = Severity::warning;
      finding.provider = spec == nullptr ? "" : spec->token;
      finding.summary =
          fmt::format("the plugin {} {}", plugin.path.filename().string(), finding.summary);
      finding.evidence.insert(finding.evidence.begin(), plugin.path.string());
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

}  // namespace ortwise::doctor_checks
