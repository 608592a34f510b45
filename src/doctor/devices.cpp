#include "machine/diagnose/devices.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "doctor/checks.hpp"
#include "machine/hardware/surroundings.hpp"
#include "machine/providers/catalogue.hpp"
#include "support/base/phrases.hpp"
#include "support/base/text.hpp"

namespace ortwise::doctor_checks {
namespace {

using Devices = std::vector<Device>;

std::vector<std::string> descriptions(const Devices& devices) {
  std::vector<std::string> lines(devices.size());
  std::ranges::transform(devices, lines.begin(), diagnose::describe);
  return lines;
}

// Many a machine that is meant to use its CPU has a small GPU or NPU in the same chip.
bool is_incidental(const Device& device) { return device.integrated && device.vendor != "nvidia"; }

Findings check_kind(const Setup& setup, const Devices& devices) {
  const Device& first = devices.front();
  std::vector<std::string> tokens = diagnose::native_providers(first, setup.host);
  if (first.family == "gpu") tokens.emplace_back("webgpu");
  std::erase_if(tokens, [&](const std::string& token) {
    return !providers::runs_on(providers::spec_of(token), setup.host);
  });
  if (tokens.empty()) {
    return {{.code = "device-unsupported",
             .summary = fmt::format("ONNX Runtime has no provider for the {}", first.name),
             .evidence = descriptions(devices)}};
  }
  const auto installed = std::ranges::find_if(tokens, [&](const std::string& token) {
    return providers::offered_by(providers::spec_of(token), setup.host);
  });
  const bool is_installed = installed != tokens.end();
  const bool any_usable = std::ranges::any_of(devices, &Device::usable);
  const bool matters = is_installed || !std::ranges::all_of(devices, is_incidental);

  Findings findings = diagnose::device_findings(devices, setup.root);
  // A job is often given some of a machine's cards and not the others.
  for (Finding& finding : findings) {
    if (any_usable || !matters) finding.severity = Severity::info;
  }
  if (any_usable && !is_installed) {
    findings.push_back({.severity = matters ? Severity::warning : Severity::info,
                        .code = "device-without-provider",
                        .summary = fmt::format("no installed runtime can use the {}", first.name),
                        .evidence = descriptions(devices),
                        .remedy = providers::spec_of(tokens.front()).install});
  }
  for (Finding& finding : findings) finding.provider = is_installed ? *installed : tokens.front();
  return findings;
}

// What whoever reads a bug report asks first.
Finding describe_machine(const Setup& setup) {
  const Host& host = setup.host;
  Finding finding{.code = "machine",
                  .summary = fmt::format("ortwise {} on {}{} {}", ORTWISE_VERSION,
                                         setup.root.is_live() ? "" : "a recording of ",
                                         host.platform, host.arch),
                  .evidence = {fmt::format(
                      "{}, {} allowed", host.cpu.model.empty() ? "an unknown CPU" : host.cpu.model,
                      count_of(host.cpu.allowed, "CPU"))}};
  finding.summary = trim(finding.summary);
  for (const Device& device : *host.devices) {
    finding.evidence.push_back(fmt::format("{}, with {}", diagnose::describe(device),
                                           device.driver.empty() ? "no driver" : device.driver));
  }
  if (host.devices->empty()) finding.evidence.emplace_back("no accelerator was found");
  if (const std::string release = hardware::nvidia_module_release(setup.root); !release.empty()) {
    finding.evidence.push_back("NVIDIA driver " + release);
  }
  if (hardware::in_container(setup.root)) finding.evidence.emplace_back("in a container");
  for (const std::string& doubt : setup.root.warnings()) add_once(finding.evidence, doubt);
  return finding;
}

}  // namespace

Findings check_devices(const Setup& setup, const Findings& known) {
  std::map<std::string, Devices> kinds;
  for (const Device& device : *setup.host.devices) {
    kinds[device.family + device.vendor].push_back(device);
  }
  Findings findings;
  for (const auto& [kind, devices] : kinds) append(findings, check_kind(setup, devices));
  std::erase_if(findings, [&](const Finding& finding) {
    return std::ranges::any_of(known, [&](const Finding& other) {
      return other.code == finding.code &&
             std::ranges::count(other.evidence, finding.evidence.front()) > 0;
    });
  });
  findings.push_back(describe_machine(setup));
  return findings;
}

}  // namespace ortwise::doctor_checks
