#include "graph/inference.hpp"
#include "graph/match.hpp"

// Clip(x + 3, 0, 6) / 6 is HardSigmoid(x), which ONNX Runtime fuses into a convolution and runs in
// its blocked layout. A hard swish is x times that.
namespace ortwise::graph {
namespace {

// The other operand, if `value` is made by `op` from it and `number`.
Value* undo(const Value* value, std::string_view op, float number) {
  const Node* node = made_only_by(value, op);
  if (node == nullptr) return nullptr;
  for (const Value* operand : node->inputs) {
    Value* x = other_operand(*node, operand);
    if (x != nullptr && scalar(operand) == number && keeps_shape(operand, x)) return x;
  }
  return nullptr;
}

Value* unclamped_at_zero(const Value* value) {
  const Node* relu = made_only_by(value, "Relu");
  return relu != nullptr ? relu->input(0) : undo(value, "Max", 0);
}

// What `value` is before it is clamped between 0 and `top`.
Value* unclamped(const Value* value, float top) {
  if (const Node* clip = made_by(value, "Clip")) {
    const bool in_attributes = clip->get("min", -1.0F) == 0 && clip->get("max", -1.0F) == top;
    const bool in_inputs = scalar(clip->input(1)) == 0.0F && scalar(clip->input(2)) == top;
    return in_attributes || in_inputs ? clip->input(0) : nullptr;
  }
  if (Value* x = unclamped_at_zero(undo(value, "Min", top))) return x;
  return undo(unclamped_at_zero(value), "Min", top);
}

Value* add_hard_sigmoid(Graph& graph, Value* x) {
  return graph.add("HardSigmoid", {source(x)}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
}

// Clip(x / 6 + 0.5, 0, 1)
Value* scaled_first(Graph& graph, const Node& node) {
  if (!node.is("Clip")) return nullptr;
  const Value* scaled = source(undo(unclamped(node.output(), 1), "Add", 0.5F));
  if (scaled == nullptr || scaled->producer == nullptr) return nullptr;
  const auto product = product_of(*scaled->producer);
  if (!product || !is_about(product->coefficient, 1.0 / 6) || product->factors.size() != 1 ||
      product->scalar_rank > least_rank(product->factors[0])) {
    return nullptr;
  }
  return add_hard_sigmoid(graph, product->factors[0]);
}

Value* hard_swish(Graph& graph, Node& node) {
  const auto product = product_of(node);
  if (!product) return scaled_first(graph, node);
  const std::vector<Value*>& factors = product->factors;
  if (!is_about(product->coefficient, 1.0 / 6) || factors.size() > 2) return nullptr;
  for (std::size_t i = 0; i < factors.size(); ++i) {
    Value* x = undo(unclamped(factors[i], 6), "Add", 3);
    if (x == nullptr || only_reader(factors[i]) == nullptr) continue;
    if (product->scalar_rank > least_rank(x)) continue;
    Value* gate = add_hard_sigmoid(graph, x);
    return factors.size() == 1 ? gate : graph.add("Mul", {factors[1 - i], gate});
  }
  return nullptr;
}

}  // namespace

PassSpec hard_swish_pass() {
  return {.name = "hard-swish",
          .summary = "x * Clip(x + 3, 0, 6) / 6 becomes x * HardSigmoid(x)",
          .apply = everywhere<hard_swish>};
}

}  // namespace ortwise::graph
