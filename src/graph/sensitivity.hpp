#pragma once

#include <unordered_set>
#include <vector>

#include "graph/graph.hpp"

// Where a small error matters more than the model's outputs on a few samples can show.
namespace ortwise::graph {

/// Whether the node rounds, compares or chooses, so that the least error can change its result.
[[nodiscard]] bool decides(const Node& node);
[[nodiscard]] bool quantises(const Node& node);

/// The values that lead to a rounding, a comparison or a choice which the model goes on to use.
/// Any error in them flips it on some input: a speech model then says a sound for a frame longer.
[[nodiscard]] std::unordered_set<const Value*> values_before_decisions(Document& model);

/// The values that the model goes on to quantise. It rounds so many that even fp32 in another order
/// flips some, which an int8 transformer turns into an error of 0.1.
[[nodiscard]] std::unordered_set<const Value*> values_before_quantising(Document& model);

/// What the model's last Softmax, Sigmoid, ArgMax and their like read. Those hide an error on an
/// input that the model is sure of, and show it on the next.
[[nodiscard]] std::vector<Value*> values_before_saturation(Graph& graph);

}  // namespace ortwise::graph
