#pragma once

#include <string>

#include "decide/judge/bisection/reduction.hpp"
#include "support/os/files.hpp"

namespace ortwise::doctor_checks::with_model {

/// Writes the case to a new folder under `parent`, and returns that once the files as written have
/// shown the fault. Otherwise it throws an Error or OutOfTime, and leaves no folder.
os::Path write_bug_report(const decide::Reduction& reduction, const std::string& runtime_version,
                          decide::Bench& bench, const os::Path& parent);

}  // namespace ortwise::doctor_checks::with_model
