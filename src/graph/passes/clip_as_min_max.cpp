#include "graph/inference.hpp"
#include "graph/match.hpp"
#include "support/base/tensors.hpp"

// OpenVINO gives zeros for a Clip of int64 that has only a minimum.
namespace ortwise::graph {
namespace {

Value* clip_as_min_max(Graph& graph, Node& node) {
  // Max and Min take integers from opset 12 on.
  if (!node.is("Clip") || graph.opset() < 12 || node.input(0) == nullptr) return nullptr;
  Value* low = node.input(1);
  Value* high = node.input(2);
  const auto is_wide = [](const Value* value) {
    return is_integer(dtype_of(value)) && element_size(dtype_of(value)) >= sizeof(std::int32_t);
  };
  if (!is_wide(low) && !is_wide(high) && !is_wide(node.input(0))) return nullptr;
  // A bound of the shape [1] would add an axis to a scalar.
  const auto is_scalar = [&](const Value* bound) {
    return bound == nullptr || shape_of(bound) == Shape() || least_rank(node.input(0)) > 0 ||
           constant(bound) == nullptr;
  };
  if (!is_scalar(low) || !is_scalar(high) || (low == nullptr && high == nullptr)) return nullptr;
  Value* result = low != nullptr ? graph.add("Max", {node.input(0), low}) : node.input(0);
  return high != nullptr ? graph.add("Min", {result, high}) : result;
}

}  // namespace

PassSpec clip_as_min_max_pass() {
  return {.name = "clip-as-min-max",
          .summary = "a Clip of integers becomes Max and Min",
          .apply = everywhere<clip_as_min_max>,
          .mends = true};
}

}  // namespace ortwise::graph
