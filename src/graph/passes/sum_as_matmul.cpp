#include "graph/inference.hpp"
#include "graph/match.hpp"

// Unless the batch is large, ONNX Runtime sums over a middle axis one strided column at a time. A
// row of ones times the same matrix reads it in order.
namespace ortwise::graph {
namespace {

constexpr std::int64_t fewest_rows = 8;

Value* sum_as_matmul(Graph& graph, Node& node) {
  if (!node.is("ReduceSum") || graph.opset() < 8) return nullptr;
  Value* x = node.input(0);
  const auto shape = shape_of(x);
  if (!shape || shape->size() < 3 || dtype_of(x) != DType::float32) return nullptr;
  const std::int64_t axis = std::ssize(*shape) - 2;
  if (axes_of(node) != Shape{axis} && axes_of(node) != Shape{-2}) return nullptr;
  const std::int64_t rows = (*shape)[shape->size() - 2];
  if (rows < fewest_rows) return nullptr;

  // ONNX Runtime 1.19's MatMul cannot broadcast against an empty batch, so Expand does.
  Value* batch = add_slice(graph, graph.add("Shape", {x}), {0}, {axis}, {0});
  Value* sizes =
      graph.add("Concat", {batch, add_integers(graph, {1, rows})}, {{"axis", std::int64_t{0}}});
  Value* one = graph.add_weight("one", Tensor::from(std::vector{1.0F}, {}));
  Value* sum = graph.add("MatMul", {graph.add("Expand", {one, sizes}), x});
  return node.integer("keepdims", 1) != 0 ? sum : add_squeeze(graph, sum, axis);
}

}  // namespace

PassSpec sum_as_matmul_pass() {
  return {.name = "sum-as-matmul",
          .summary = "a sum over the rows of matrices becomes a product with a row of ones",
          .apply = everywhere<sum_as_matmul>};
}

}  // namespace ortwise::graph
