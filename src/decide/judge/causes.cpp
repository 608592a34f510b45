#include "decide/judge/causes.hpp"

#include <fmt/core.h>

#include "machine/diagnose/provider.hpp"
#include "machine/host/drivers.hpp"

namespace ortwise::decide {

// Drivers are asked afresh, since what was remembered of them is from before the failure.
std::optional<Error> explained(const Error& error, const Candidate& candidate) {
  return diagnose::explained(error, candidate, [](hardware::Driver driver) {
    return host::ask_driver(driver, store::Cache(false));
  });
}

Verdict verdict_on(const worker::Lost& lost, const Candidate& candidate) {
  Verdict verdict = verdict_on(lost);
  if (lost.why() != worker::Lost::Why::crashed) return verdict;
  const Error crash(ErrorCode::provider_failed, "the worker crashed", lost.what(), verdict.remedy);
  if (const auto better = explained(crash, candidate)) {
    verdict.reason = fmt::format("{}; {}", better->cause(), verdict.reason);
    verdict.remedy = better->remedy();
    verdict.transient = true;
  }
  return verdict;
}

}  // namespace ortwise::decide
