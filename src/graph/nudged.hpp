#pragma once

#include <string>

#include <ortwise/model.hpp>

namespace ortwise::graph {

/// A copy of a model that shows what rounding can do to its answers. It has two more inputs, each
/// a float32 scalar, and draws new random numbers in each run. With both at 0 it is the model.
struct Nudged {
  Model model;
  /// The relative size of the error that is added to sums and to functions such as Exp.
  std::string rounding_input;
  /// The same for what a choice reads: an ArgMax, a comparison, a cast to an integer and their
  /// like. What has not been computed is exact, and is left alone.
  std::string tie_input;
  bool rounds = false;
  bool chooses = false;
};

/// The model must not be an .ort file. Throws bad_model.
[[nodiscard]] Nudged nudged(const Model& model);

}  // namespace ortwise::graph
