#pragma once

#include <string>
#include <vector>

#include <ortwise/finding.hpp>

#include "machine/diagnose/loader.hpp"
#include "machine/providers/spec.hpp"

namespace ortwise::diagnose {

/// What is wrong with the result of `resolve`. What keeps the library from loading is a warning,
/// and the rest is for information. `cause` is the loader's own message, if there was one. `spec`
/// may be null.
[[nodiscard]] std::vector<Finding> library_findings(const std::vector<Dependency>& dependencies,
                                                    const Loader& loader, const std::string& cause,
                                                    const providers::ProviderSpec* spec);

/// The part of that about libraries that the loader does not find.
[[nodiscard]] std::vector<Finding> absence_findings(const std::vector<Dependency>& dependencies,
                                                    const Loader& loader,
                                                    const providers::ProviderSpec* spec);

/// The same for a runtime or a plugin, as this process would load it.
[[nodiscard]] std::vector<Finding> library_findings(const os::Path& file, const std::string& cause);

/// What keeps a runtime from loading that was rejected for `reason`; empty if its files do not say.
[[nodiscard]] std::vector<Finding> runtime_obstacles(const os::Path& file,
                                                     const std::string& reason);

[[nodiscard]] inline bool is_obstacle(const Finding& finding) {
  return finding.severity != Severity::info;
}

}  // namespace ortwise::diagnose
