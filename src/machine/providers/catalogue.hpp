#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include <ortwise/host.hpp>

#include "machine/providers/spec.hpp"

namespace ortwise::providers {

/// The CPU first, then the rest by token.
[[nodiscard]] const std::vector<const ProviderSpec*>& catalogue();

/// By token, label, "ORT/label", alias or ONNX Runtime's name, in any case. Any other name that
/// ends in "ExecutionProvider" gets a plain spec whose token is that name, since a plugin may
/// offer it. Throws unknown_provider, naming `origin`. The reference stays valid for ever.
[[nodiscard]] const ProviderSpec& spec_of(std::string_view name, std::string_view origin = {});
[[nodiscard]] const ProviderSpec& spec_of(const Provider& provider);
/// A string converts to both of those parameters, so it needs an overload of its own.
template <std::convertible_to<std::string_view> Name>
[[nodiscard]] const ProviderSpec& spec_of(const Name& name) {
  return spec_of(std::string_view(name), {});
}

/// The provider that every answer is held against.
[[nodiscard]] const ProviderSpec& cpu();
[[nodiscard]] bool is_cpu(const Provider& provider);

/// The token for a name that ONNX Runtime reported; the name itself if it is not known.
[[nodiscard]] std::string token_of(std::string_view ort_name);

/// Whether the provider exists for the host's platform and architecture.
[[nodiscard]] bool runs_on(const ProviderSpec& spec, const Host& host);
/// Whether it also is among the host's available providers. The CPU always is.
[[nodiscard]] bool offered_by(const ProviderSpec& spec, const Host& host);
/// Throws wrong_platform or provider_not_installed, naming the provider's origin, unless offered.
void expect_offered(const Provider& provider, const Host& host);

}  // namespace ortwise::providers
