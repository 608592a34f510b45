#pragma once

#include <map>
#include <string>
#include <vector>

namespace ortwise {

/// One change to a model's graph. docs/recipes.md lists the passes and their parameters.
struct Pass {
  std::string name;
  std::map<std::string, std::string> parameters;

  friend bool operator==(const Pass&, const Pass&) = default;
};

/// How a model is changed before it runs. The model's file stays as it is.
struct Recipe {
  /// Applied in order to the model as written.
  std::vector<Pass> before;
  /// Applied in order to what ONNX Runtime's optimiser makes of that. Only for the CPU.
  std::vector<Pass> after;

  [[nodiscard]] bool empty() const noexcept { return before.empty() && after.empty(); }
  friend bool operator==(const Recipe&, const Recipe&) = default;
};

}  // namespace ortwise
