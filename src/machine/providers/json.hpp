#pragma once

#include <string_view>

#include <ortwise/candidate.hpp>

#include "support/base/json.hpp"

// Each reader takes what its writer gives, and throws bad_config or bad_option naming `origin`.
namespace ortwise::providers {

[[nodiscard]] Json provider_json(const Provider& provider);
[[nodiscard]] Provider read_provider(const Json& json, std::string_view origin);

[[nodiscard]] Json settings_json(const SessionSettings& settings);
[[nodiscard]] SessionSettings read_settings(const Json& json, std::string_view origin);

[[nodiscard]] Json candidate_json(const Candidate& candidate);
[[nodiscard]] Candidate read_candidate(const Json& json, std::string_view origin);

}  // namespace ortwise::providers
