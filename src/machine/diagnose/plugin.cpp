#include "machine/diagnose/plugin.hpp"

#include <fmt/core.h>

#include "machine/diagnose/libraries.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/remedies.hpp"
#include "support/base/text.hpp"

namespace ortwise::diagnose {
namespace {

Finding without_device(const std::string& problem, const providers::ProviderSpec* spec) {
  return {.code = "plugin-without-device",
          .summary = problem,
          .remedy = spec == nullptr ? "install the driver of its device, or remove the plugin"
                                    : spec->start_remedy(problem)};
}

std::vector<Finding> why_refused(const os::Path& plugin, const std::string& problem) {
  if (providers::mentions(
          problem, {"needs onnx runtime", "api version", "runtime version", "ort version"})) {
    return {{.code = "plugin-needs-newer-runtime",
             .summary = problem,
             .remedy = "run 'ortwise runtimes install cpu' to get the newest, which it can use"}};
  }
  std::vector<Finding> findings = library_findings(plugin, problem);
  std::erase_if(findings, std::not_fn(is_obstacle));
  for (Finding& finding : findings) finding.summary = "does not load: " + finding.summary;
  if (!findings.empty()) return findings;
  return {{.code = "plugin-failed",
           .summary = problem,
           .remedy = "update the plugin, its driver and ONNX Runtime, or remove the plugin"}};
}

}  // namespace

const providers::ProviderSpec* provider_in_name(const os::Path& plugin) {
  const std::string name = lower(plugin.filename().string());
  if (contains(name, "tensorrt_rtx")) return &providers::spec_of("nvrtx");
  for (const providers::ProviderSpec* spec : providers::catalogue()) {
    if (contains(name, spec->token)) return spec;
  }
  return nullptr;
}

std::vector<Finding> plugin_findings(const os::Path& plugin, const std::string& problem,
                                     bool accepted) {
  const providers::ProviderSpec* spec = provider_in_name(plugin);
  auto findings =
      accepted ? std::vector{without_device(problem, spec)} : why_refused(plugin, problem);
  for (Finding& finding : findings) {
    finding.severity = Severity::warning;
    finding.provider = spec == nullptr ? "" : spec->token;
    finding.summary = fmt::format("the plugin {} {}", plugin.filename().string(), finding.summary);
    finding.evidence.insert(finding.evidence.begin(), plugin.string());
  }
  return findings;
}

}  // namespace ortwise::diagnose
