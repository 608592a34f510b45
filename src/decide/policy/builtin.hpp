#pragma once

#include <string>

#include <ortwise/policy.hpp>

namespace ortwise::policy {

[[nodiscard]] Proposal propose_default(const ModelInfo& model, const Host& host);
[[nodiscard]] Proposal propose_platform(const Host& host);

/// The name that `builtin_policy` knows it by; empty for an application's own.
[[nodiscard]] std::string name_of(const Policy& policy);

/// Why the host does not offer that provider; empty if it does.
[[nodiscard]] std::string why_not_offered(const std::string& token, const Host& host);

/// Whether the provider is in the chain or among the skipped.
[[nodiscard]] bool mentions(const Proposal& proposal, const std::string& token);

}  // namespace ortwise::policy
