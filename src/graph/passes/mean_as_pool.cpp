#include <algorithm>

#include "graph/inference.hpp"
#include "graph/match.hpp"

// ONNX Runtime pools in its blocked layout, but leaves that layout for a ReduceMean.
namespace ortwise::graph {
namespace {

Value* mean_as_pool(Graph& graph, Node& node) {
  if (!node.is("ReduceMean") || node.integer("keepdims", 1) == 0) return nullptr;
  Value* x = node.input(0);
  auto axes = axes_of(node);
  if (!axes || axes->size() != 2) return nullptr;
  for (std::int64_t& axis : *axes) axis += axis < 0 ? 4 : 0;
  std::ranges::sort(*axes);
  const auto shape = shape_of(x);
  if (axes != Shape{2, 3} || !shape || shape->size() != 4 || dtype_of(x) != DType::float32) {
    return nullptr;
  }
  return graph.add("GlobalAveragePool", {x});
}

}  // namespace

PassSpec mean_as_pool_pass() {
  return {.name = "mean-as-pool",
          .summary = "a mean over height and width becomes GlobalAveragePool",
          .apply = everywhere<mean_as_pool>};
}

}  // namespace ortwise::graph
