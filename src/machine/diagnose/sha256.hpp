#pragma once

#include <string>
#include <string_view>

namespace ortwise::diagnose {

/// SHA-256 as a wheel's RECORD writes it: in URL-safe base64, without padding.
[[nodiscard]] std::string sha256_base64(std::string_view bytes);

}  // namespace ortwise::diagnose
