#include "doctor/checks.hpp"
#include "machine/diagnose/plugin.hpp"

namespace ortwise::doctor_checks {

Findings check_plugins(const Setup& setup) {
  Findings findings;
  for (const host::Plugin& plugin : setup.machine.plugins) {
    if (plugin.problem.empty()) continue;
    append(findings,
           diagnose::plugin_findings(plugin.path, plugin.problem, !plugin.runtime.empty()));
  }
  return findings;
}

}  // namespace ortwise::doctor_checks
