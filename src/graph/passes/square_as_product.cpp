#include <algorithm>

#include "graph/inference.hpp"
#include "graph/match.hpp"

// ONNX Runtime's Mul is vectorised, and its Pow is not.
namespace ortwise::graph {
namespace {

Value* square_as_product(Graph& graph, Node& node) {
  if (!node.is("Pow") || scalar(node.input(1)) != 2.0F) return nullptr;
  Value* x = node.input(0);
  if (x == nullptr || constant(x) != nullptr || !keeps_shape(node.input(1), x)) return nullptr;
  // The Pow is how ONNX Runtime knows a layer norm, which it fuses.
  const auto is_mean = [](const Node* reader) { return reader->is("ReduceMean"); };
  const Node* reader = only_reader(node.output());
  if ((reader != nullptr && is_mean(reader)) ||
      std::ranges::any_of(node.output()->readers, is_mean)) {
    return nullptr;
  }
  return graph.add("Mul", {x, x});
}

}  // namespace

PassSpec square_as_product_pass() {
  return {.name = "square-as-product",
          .summary = "Pow(x, 2) becomes x * x, except in a layer norm",
          .apply = everywhere<square_as_product>};
}

}  // namespace ortwise::graph
