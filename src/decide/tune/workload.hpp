#pragma once

#include <map>
#include <string>
#include <vector>

#include <ortwise/tune.hpp>

#include "decide/judge/reference.hpp"

namespace ortwise::tuning {

/// One shape of input to time.
struct Load {
  Inputs inputs;
  std::map<std::string, Shape> shapes;
  /// Its share of the calls.
  double weight = 0;
  /// Whether it comes often enough for an engine of its own.
  bool hot = false;
};

struct Workload {
  /// The commonest first.
  std::vector<Load> loads;
  /// The share of calls that bring a shape for the first time.
  double novelty = 0;
  bool guessed_shapes = false;
};

/// From the samples, else the shapes, else what the reference generated. Makes sure that the
/// reference has answers for the shapes that were named and for those that are hot.
[[nodiscard]] Workload make_workload(const Model& model, const Options& options,
                                     const TuneOptions& how, const SessionSettings& settings,
                                     decide::Reference& reference);

}  // namespace ortwise::tuning
