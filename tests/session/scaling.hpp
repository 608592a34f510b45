#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <ortwise/session.hpp>

#include "support/graphs.hpp"

// A model whose answer tells which model it is, with weights enough to be stored and mapped.
namespace ortwise::test {

inline constexpr std::int64_t scaling_width = 512;

/// y = factor * x. The weights go into the file `external`, if one is named.
inline Graph scaling(float factor, const std::string& external = {}) {
  const Tensor weights = Tensor::from(std::vector(scaling_width, factor), {scaling_width});
  Graph graph;
  graph.input("x", DType::float32, {"n", scaling_width})
      .node("Mul", {"x", "w"}, {"y"})
      .output("y", DType::float32, {"n", scaling_width});
  return external.empty() ? graph.initializer("w", weights)
                          : graph.external_initializer("w", weights, external);
}

/// What every element was multiplied by; 0 if they differ, or if some are missing.
inline float factor_in(const Outputs& outputs, float value, std::int64_t rows) {
  const auto y = outputs[0].data<float>();
  return std::ranges::count(y, y[0]) == rows * scaling_width ? y[0] / value : 0;
}

inline float factor_of(const Session& session, float value = 1, std::int64_t rows = 1,
                       const RunOptions& options = {}) {
  const std::vector x(static_cast<std::size_t>(rows * scaling_width), value);
  return factor_in(session.run({{"x", Tensor::view(x, {rows, scaling_width})}}, options), value,
                   rows);
}

}  // namespace ortwise::test
