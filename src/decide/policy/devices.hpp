#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <ortwise/host.hpp>
#include <ortwise/model.hpp>

namespace ortwise::policy {

/// The devices that a provider is for.
struct DeviceRule {
  const char* token;
  /// Empty for any.
  std::string_view vendor;
  std::string_view family;
  const char* device_name;
};

struct Presence {
  /// Whether there is such a device that the provider could use.
  bool seen = false;
  /// Empty if one was seen, or if one may be there unseen.
  std::string why_absent;
  /// Whether that is because a variable hides it.
  bool hidden = false;
};

[[nodiscard]] Presence presence(const DeviceRule& rule, const Host& host);

struct Pick {
  int ordinal = 0;
  std::string reason;
};

/// Among several GPUs: one that the model fits in, then a discrete one, then the first.
/// Unset if that is the provider's own default, or if its number is not certain.
[[nodiscard]] std::optional<Pick> best_device(const DeviceRule& rule, const ModelInfo& model,
                                              const Host& host);

}  // namespace ortwise::policy
