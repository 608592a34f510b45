#pragma once

#include <array>
#include <string>

#include "machine/hardware/root.hpp"

// What explains a device that cannot be used, beyond the device's own files.
namespace ortwise::hardware {

/// Docker, Podman and Kubernetes each leave one of these.
inline constexpr std::array container_marks{".dockerenv", "run/.containerenv",
                                            "run/secrets/kubernetes.io"};

[[nodiscard]] bool in_container(const Root& root);

/// Such as "535.104.05"; empty if NVIDIA's kernel module is not loaded.
[[nodiscard]] std::string nvidia_module_release(const Root& root);

}  // namespace ortwise::hardware
