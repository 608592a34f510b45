#pragma once

#include <string_view>

#include "support/base/json.hpp"

namespace ortwise {

/// `parse_json` for what people write or edit, such as a config, a host or an exported plan.
/// Keys come out in lower case, except where they are the user's own names, and 1.0 as 1.
/// Throws bad_config, naming `origin`.
[[nodiscard]] Json parse_document(std::string_view bytes, std::string_view origin);

}  // namespace ortwise
