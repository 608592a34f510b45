#include <algorithm>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "doctor/checks.hpp"
#include "machine/host/devices.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/schedule/matching.hpp"

namespace ortwise::doctor_checks {
namespace {

bool has(const std::vector<Provider>& list, const std::string& token) {
  return std::ranges::count(list, token, &Provider::name) > 0;
}

std::optional<Finding> unmet_requirement(const Setup& setup, std::vector<Provider> working) {
  const Requirement& requirement = setup.options.requirement;
  if (requirement.kind == Requirement::Kind::none) return std::nullopt;
  // Its devices are known, and need not be looked for again.
  Host host = setup.host;
  host.live = false;
  Finding finding{
      .severity = Severity::error,
      .code = "requirement-unmet",
      .summary = fmt::format("the requirement '{}' is not met: ", to_string(requirement))};
  if (const std::string reason = schedule::match(requirement, host).reason; !reason.empty()) {
    finding.summary += reason;
    finding.remedy = "run 'ortwise devices' to see what this machine has, or use another";
    return finding;
  }
  const auto& named = setup.request.list;
  std::erase_if(working, [&](const Provider& provider) {
    return (!named.empty() && !has(named, provider.name)) ||
           !host::can_drive(requirement, host, provider, setup.cache);
  });
  if (!working.empty()) return std::nullopt;
  finding.summary += fmt::format("there is such a device, but no {} provider can use it",
                                 named.empty() ? "working" : "working and named");
  finding.remedy = "mend or install one of the providers that 'ortwise devices' lists for it";
  return finding;
}

// Providers that each work may still be in different runtimes.
std::optional<Finding> split_chain(const Setup& setup, const std::vector<Provider>& working) {
  const decide::Request& request = setup.request;
  const auto works = [&](const Provider& provider) { return has(working, provider.name); };
  if (request.source != Source::explicit_list || !std::ranges::all_of(request.list, works)) {
    return std::nullopt;
  }
  try {
    static_cast<void>(host::place_on(setup.machine, {request.list}));
    return std::nullopt;
  } catch (const Error& error) {
    return Finding{.severity = Severity::error,
                   .code = "provider-not-installed",
                   .summary = error.message(),
                   .evidence = {error.cause()},
                   .remedy = error.remedy()};
  }
}

}  // namespace

void apply_demands(const Setup& setup, const std::vector<Provider>& working, Findings& findings) {
  const decide::Request& request = setup.request;
  // A chain needs every provider in it, and a fallback list any one.
  const bool list_fails = request.source == Source::explicit_list ||
                          std::ranges::none_of(request.list, [&](const Provider& provider) {
                            return has(working, provider.name);
                          });
  const auto unmet = unmet_requirement(setup, working);
  for (Finding& finding : findings) {
    const std::string& token = finding.provider;
    if (finding.severity != Severity::warning || token.empty() || has(working, token)) continue;
    // Every session needs the CPU: to serve, to take leftover nodes, or to check the answers.
    if (unmet || token == providers::cpu().token || (list_fails && has(request.list, token))) {
      finding.severity = Severity::error;
    }
  }
  if (unmet) findings.push_back(*unmet);
  if (const auto split = split_chain(setup, working)) findings.push_back(*split);
}

}  // namespace ortwise::doctor_checks
