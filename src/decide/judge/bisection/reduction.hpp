#pragma once

#include <string>
#include <vector>

#include "decide/judge/bisection/bench.hpp"

namespace ortwise::decide {

struct Reduction {
  /// The smallest case that was seen to be wrong, which at worst is the whole.
  Fault smallest;
  /// Such as "Clip node 'clamp'"; empty if the search did not come down to one.
  std::string node;
  /// The name of its first output.
  std::string output;
  /// Sentences on where the fault is and what it takes.
  std::vector<std::string> notes;
};

/// Narrows the fault of an .onnx model down, as far as the bench's time allows.
[[nodiscard]] Reduction reduce(const Fault& whole, Bench& bench);

}  // namespace ortwise::decide
