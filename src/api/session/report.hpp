#pragma once

#include <ortwise/report.hpp>

#include "support/base/json.hpp"

namespace ortwise::session {

[[nodiscard]] Json report_json(const Report& report);
[[nodiscard]] Json skipped_json(const std::vector<Skipped>& skipped);

/// "a=1, b=2"
[[nodiscard]] std::string options_text(const std::map<std::string, std::string>& options);

}  // namespace ortwise::session
