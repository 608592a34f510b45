#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "decide/plans/plan.hpp"

namespace ortwise::plans {

/// The plans in what `ortwise plans export` wrote. Throws bad_config, naming `origin`.
[[nodiscard]] std::vector<Plan> read_exported(std::string_view bytes, const std::string& origin);

}  // namespace ortwise::plans
