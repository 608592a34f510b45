#include "machine/diagnose/devices.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "machine/diagnose/wording.hpp"
#include "machine/hardware/devices.hpp"
#include "machine/hardware/surroundings.hpp"
#include "support/base/text.hpp"

namespace ortwise::diagnose {
namespace {

// The reasons are those of hardware/family.cpp and hardware/visibility.cpp.
std::string after(const std::string& reason, std::string_view words) {
  return reason.starts_with(words) ? reason.substr(words.size()) : "";
}

std::string container_flags(const Device& device, const std::string& node) {
  if (device.vendor == "nvidia") {
    return device.driver == "nvgpu" ? "--runtime nvidia" : "--gpus all";
  }
  if (device.vendor == "amd" && device.family == "gpu")
    return "--device /dev/kfd --device /dev/dri";
  return "--device " + shell_word(node.starts_with("/dev/dri/") ? "/dev/dri" : node);
}

Finding without_node(const Device& device, const std::string& node, const hardware::Root& root) {
  const std::string flags = container_flags(device, node);
  if (hardware::in_container(root)) {
    return {.code = "container-without-device",
            .summary = fmt::format("this container was started without the {}", device.name),
            .remedy = fmt::format("in Docker add {}; in Kubernetes request the device in the pod's "
                                  "resources",
                                  flags)};
  }
  return {.code = "device-node-missing",
          .summary = fmt::format("the {} has a driver, but there is no {}", device.name, node),
          .remedy = fmt::format("{}; in a container add {}",
                                device.vendor == "nvidia"
                                    ? "run nvidia-smi as root, which makes the nodes"
                                    : "reload its driver, and look in dmesg for why it failed",
                                flags)};
}

Finding obstacle_of(const Device& device, const hardware::Root& root) {
  const std::string& reason = device.reason;
  if (const std::string setting = after(reason, "it is hidden by "); !setting.empty()) {
    const std::string name = setting.substr(0, setting.find('='));
    return {.code = "device-hidden",
            .summary = fmt::format("{} hides the {}", setting, device.name),
            .remedy = fmt::format("unset {}, or make it name a device that exists", name)};
  }
  if (const std::string node = after(reason, "there is no device node "); !node.empty()) {
    return without_node(device, node, root);
  }
  if (const std::string node = after(reason, "there is no permission to open "); !node.empty()) {
    return {.code = "device-permission",
            .summary = fmt::format("this user may not open {}", node),
            .remedy = fmt::format("join its group and log in again: sudo usermod -aG \"$(stat -c "
                                  "%G {})\" \"$USER\"; in Docker add --group-add with that group",
                                  shell_word(node))};
  }
  if (reason.starts_with("no driver is bound") || reason.starts_with("its driver is") ||
      contains(reason, "is not loaded")) {
    const bool nvidia = device.vendor == "nvidia";
    return {.code = "driver-missing",
            .summary = fmt::format("the {} lacks its driver: {}", device.name, reason),
            .remedy = fmt::format("install {} driver{}, and restart the machine",
                                  nvidia ? "NVIDIA's" : "its maker's",
                                  device.driver == "nouveau" ? " in place of nouveau" : "")};
  }
  return {.code = "device-unusable",
          .summary = fmt::format("the {} cannot be used: {}", device.name, reason),
          .remedy = contains(reason, "differ in version")
                        ? "restart the machine, to load the module that was installed"
                        : "change that with its maker's tools, or use another device"};
}

}  // namespace

std::vector<std::string> native_providers(Device device, const Host& host) {
  device.driver.clear();
  std::vector<std::string> tokens = hardware::providers_for(device, host);
  // It goes through the graphics driver, which compute drivers and their variables do not touch.
  std::erase(tokens, "webgpu");
  return tokens;
}

std::string describe(const Device& device) {
  return device.address.empty() ? device.name : device.name + " at " + device.address;
}

std::vector<Finding> device_findings(const std::vector<Device>& devices,
                                     const hardware::Root& root) {
  std::vector<Finding> findings;
  for (const Device& device : devices) {
    if (device.usable) continue;
    Finding finding = obstacle_of(device, root);
    finding.severity = Severity::warning;
    auto known = std::ranges::find(findings, finding.code, &Finding::code);
    if (known == findings.end()) known = findings.insert(known, std::move(finding));
    known->evidence.push_back(fmt::format("{}: {}", describe(device), device.reason));
  }
  return findings;
}

}  // namespace ortwise::diagnose
