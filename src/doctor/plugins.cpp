#include "diagnose/plugin.hpp"
#include "doctor/checks.hpp"

namespace ortwise::doctor_checks {

Findings check_plugins(const Subject& subject) {
  Findings findings;
  for (const host::Plugin& plugin : subject.machine.plugins) {
    if (plugin.problem.empty()) continue;
    append(findings,
           diagnose::plugin_findings(plugin.path, plugin.problem, !plugin.runtime.empty()));
  }
  return findings;
}

}  // namespace ortwise::doctor_checks
