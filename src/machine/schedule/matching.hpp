#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <ortwise/requirement.hpp>

namespace ortwise::schedule {

/// The kind as its text form begins, such as "gpu-or-tpu".
[[nodiscard]] std::string name_of(Requirement::Kind kind);
/// "16.0 GiB"
[[nodiscard]] std::string size_text(std::uint64_t bytes);

/// Whether it is that kind of device, usable or not.
[[nodiscard]] bool is_of_kind(const Device& device, Requirement::Kind kind);

/// What a job can be given of a device: each slice or partition of a GPU, or else the whole.
[[nodiscard]] std::vector<DevicePart> shares_of(const Device& device);

struct Match {
  /// Those that meet all but the count. For "none", the CPU comes first.
  std::vector<Device> devices;
  /// Why the host falls short; empty if it does not.
  std::string reason;
};

[[nodiscard]] Match match(const Requirement& requirement, const Host& host);

}  // namespace ortwise::schedule
