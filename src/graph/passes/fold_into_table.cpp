#include <algorithm>

#include "graph/inference.hpp"
#include "graph/match.hpp"
#include "support/base/tensors.hpp"

// f(Gather(table, ids)) is Gather(f(table), ids), and ONNX Runtime works f(table) out once.
namespace ortwise::graph {
namespace {

// A larger table may well be shared with the last layer, and a second copy would cost memory.
constexpr std::size_t most_elements = std::size_t{1} << 20;

// The weight that a table comes from, through what this pass has moved onto it.
const Weight* table_behind(const Value* value) {
  for (int step = 0; step < 16 && value != nullptr && constant(value) == nullptr; ++step) {
    const Node* node = value->producer;
    if (node == nullptr || !is_elementwise(*node)) return nullptr;
    value = nullptr;
    for (const Value* input : node->inputs) {
      const Weight* weight = constant(input);
      if (input == nullptr || (weight != nullptr && weight->shape().size() < 2)) continue;
      if (value != nullptr) return nullptr;
      value = input;
    }
  }
  return constant(value);
}

// Whether a constant is the same for each row of `rows`, and leaves their shape as it is.
bool suits_each_row(const Value* value, const Value* rows, std::int64_t width) {
  const Weight* weight = constant(value);
  if (weight == nullptr || weight->dtype() != DType::float32) return false;
  const Shape& shape = weight->shape();
  const auto count = static_cast<std::int64_t>(element_count(shape));
  return shape.size() <= std::max<std::size_t>(least_rank(rows), 1) &&
         (count == 1 || (count == width && shape.back() == width));
}

Value* as_row(Graph& graph, Value* value) {
  if (value == nullptr || constant(value)->shape().size() < 2) return value;
  const Tensor tensor = constant(value)->tensor();
  const auto elements = tensor.data<float>();
  return graph.add_weight(
      source(value)->name,
      Tensor::from(std::vector(elements.begin(), elements.end()), {std::ssize(elements)}));
}

Value* fold_into_table(Graph& graph, Node& node) {
  if (!is_elementwise(node) || node.is("Identity")) return nullptr;
  const auto found = std::ranges::find_if(
      node.inputs, [](const Value* input) { return made_only_by(input, "Gather") != nullptr; });
  if (found == node.inputs.end()) return nullptr;
  const Value* rows = *found;
  const Node& gather = *made_by(rows, "Gather");
  const Weight* table = table_behind(gather.input(0));
  if (gather.integer("axis", 0) != 0 || table == nullptr || table->dtype() != DType::float32 ||
      table->shape().size() != 2 || element_count(table->shape()) > most_elements) {
    return nullptr;
  }
  const std::int64_t width = table->shape()[1];
  if (shape_of(gather.input(0)) != table->shape()) return nullptr;
  for (const Value* input : node.inputs) {
    if (input != nullptr && input != rows && !suits_each_row(input, rows, width)) return nullptr;
  }
  std::vector<Value*> inputs = node.inputs;
  for (Value*& input : inputs) input = input == rows ? gather.input(0) : as_row(graph, input);
  return graph.add("Gather",
                   {graph.add(node.op, inputs, node.attributes, node.domain), gather.input(1)});
}

}  // namespace

PassSpec fold_into_table_pass() {
  return {.name = "fold-into-table",
          .summary = "biases and activations after a lookup are applied to its table instead",
          .apply = everywhere<fold_into_table>};
}

}  // namespace ortwise::graph
