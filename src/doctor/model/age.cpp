#include "doctor/model/checks.hpp"
#include "model/model.hpp"

namespace ortwise::doctor_checks::with_model {

std::optional<Finding> check_age(const Model& model, const RuntimeInfo& runtime,
                                 const std::string& provider, Severity severity) {
  try {
    model::expect_supported(model, runtime.version);
    return std::nullopt;
  } catch (const Error& error) {
    Finding finding{.severity = severity,
                    .code = "model-too-new",
                    .provider = provider,
                    .summary = error.message(),
                    .evidence = {error.cause()},
                    .remedy = error.remedy()};
    if (provider.empty()) return finding;
    finding.summary += ", which " + provider + " runs on";
    // The stock remedy installs the CPU's package, which would not help this provider.
    const std::string stock = "(ortwise runtimes install cpu)";
    if (const auto at = finding.remedy.find(stock); at != std::string::npos) {
      finding.remedy.replace(at, stock.size(), "built with " + provider);
    }
    return finding;
  }
}

}  // namespace ortwise::doctor_checks::with_model
