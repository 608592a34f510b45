#include <algorithm>

#include "graph/inference.hpp"
#include "graph/match.hpp"

// MatMul(Cast(Equal(ids, [0, 1, ... n - 1])), matrix) picks rows of the matrix. An id that is out
// of range equals nothing and gives zeros, so it is sent to a row of zeros that is added at the
// end.
namespace ortwise::graph {
namespace {

bool counts_along_last_axis(const Value* value, std::int64_t count) {
  const Weight* weight = constant(value);
  if (weight == nullptr || weight->shape().empty() || weight->shape().back() != count) return false;
  const auto numbers = integers(value);
  std::int64_t next = 0;
  return numbers && std::ssize(*numbers) == count &&
         std::ranges::all_of(*numbers, [&](std::int64_t number) { return number == next++; });
}

Value* add_lookup(Graph& graph, Value* ids, const Tensor& matrix, const std::string& name) {
  const std::int64_t rows = matrix.shape()[0];
  Tensor table = Tensor::zeros(DType::float32, {rows + 1, matrix.shape()[1]});
  std::ranges::copy(matrix.data<float>(), table.mutable_data<float>().begin());

  const auto number = [&](std::int64_t n) {
    return graph.add_weight("row", Tensor::from(Shape{n}, {}));
  };
  ids = graph.add("Cast", {ids}, {{"to", static_cast<std::int64_t>(DType::int64)}});
  Value* spare = number(rows);
  Value* not_negative = graph.add("Greater", {ids, number(-1)});
  Value* in_range = graph.add("And", {not_negative, graph.add("Less", {ids, spare})});
  Value* row = graph.add("Where", {in_range, ids, spare});
  return graph.add("Gather", {graph.add_weight(name, table), row});
}

Value* one_hot_gather(Graph& graph, Node& node) {
  if (!node.is("MatMul") || graph.opset() < 9) return nullptr;
  const Node* cast = made_by(node.input(0), "Cast");
  const Node* equal = cast != nullptr ? made_by(cast->input(0), "Equal") : nullptr;
  // In the product, an infinite weight times zero would put NaN in every row.
  const auto matrix = equal != nullptr ? finite_floats(node.input(1)) : std::nullopt;
  if (!matrix || matrix->shape().size() != 2) return nullptr;

  for (const Value* classes : equal->inputs) {
    if (!counts_along_last_axis(classes, matrix->shape()[0])) continue;
    Value* ids = other_operand(*equal, classes);
    const auto shape = shape_of(ids);
    if (!shape || shape->size() < constant(classes)->shape().size() || shape->back() != 1) continue;
    return add_lookup(graph, add_squeeze(graph, ids, std::ssize(*shape) - 1), *matrix,
                      source(node.input(1))->name);
  }
  return nullptr;
}

}  // namespace

PassSpec one_hot_gather_pass() {
  return {.name = "one-hot-gather",
          .summary = "a one-hot vector times a matrix becomes a Gather",
          .apply = everywhere<one_hot_gather>};
}

}  // namespace ortwise::graph
