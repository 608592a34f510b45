#pragma once

#include <set>
#include <string>
#include <vector>

#include <ortwise/finding.hpp>
#include <ortwise/model.hpp>
#include <ortwise/options.hpp>

#include "decide/choice/request.hpp"
#include "machine/hardware/root.hpp"
#include "machine/host/machine.hpp"

// The checks of the machine, one file each. Until `apply_demands`, nothing that a provider lacks
// is worse than a warning.
namespace ortwise::doctor_checks {

using Findings = std::vector<Finding>;

/// What is being examined.
struct Setup {
  const Options& options;
  decide::Request request;
  store::Cache cache;
  /// This machine's runtimes, of which there may be none.
  host::Machine machine;
  /// Where devices, drivers and CPUs are read from: this machine, or a recording.
  hardware::Root root;
  /// Those devices and CPUs, with this machine's providers.
  Host host;
};

/// All the checks, worst first. `model` may be null.
[[nodiscard]] Findings examine(const Options& options, const hardware::Root& root,
                               const Model* model = nullptr, const os::Path& reduce_to = {});

[[nodiscard]] Findings check_variables();
[[nodiscard]] Findings check_store(const Setup& setup);
[[nodiscard]] Findings check_cpu(const Setup& setup);
[[nodiscard]] Findings check_runtimes(const Setup& setup);
[[nodiscard]] Findings check_wheels(const Setup& setup);
[[nodiscard]] Findings check_plugins(const Setup& setup);
/// Leaves out the obstacles that `known` has already.
[[nodiscard]] Findings check_devices(const Setup& setup, const Findings& known);

struct Probed {
  /// By token: those that start, whatever they then compute.
  std::set<std::string> started;
  std::vector<Provider> working;
};

/// Starts each provider that is installed or asked for, and notes in `probed` how it went.
[[nodiscard]] Findings check_providers(const Setup& setup, Probed& probed);

/// For a WebGPU that starts: that Vulkan has only a software adapter.
[[nodiscard]] Findings check_vulkan(const Setup& setup);

/// Makes errors of the findings that keep the request or the requirement from being met.
void apply_demands(const Setup& setup, const std::vector<Provider>& working, Findings& findings);

inline void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

}  // namespace ortwise::doctor_checks
