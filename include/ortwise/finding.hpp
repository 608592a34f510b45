#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ortwise {

/// Worst first.
enum class Severity { error, warning, info };

/// One thing that the doctor found.
struct Finding {
  Severity severity = Severity::info;
  /// Stable, such as "library-missing". docs/doctor.md lists them.
  std::string code;
  /// By token; empty when it concerns no one provider.
  std::string provider;
  std::string summary;
  std::vector<std::string> evidence;
  /// Empty when there is nothing to do.
  std::string remedy;
};

std::string_view to_string(Severity severity);

}  // namespace ortwise
