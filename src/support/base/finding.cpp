#include <ortwise/finding.hpp>

namespace ortwise {

std::string_view to_string(Severity severity) {
  if (severity == Severity::error) return "error";
  return severity == Severity::warning ? "warning" : "info";
}

}  // namespace ortwise
