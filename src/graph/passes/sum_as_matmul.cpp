#include "graph/inference.hpp"
#include "graph/match.hpp"

// Unless the batch is large, ONNX Runtime sums over a middle axis one strided column at a time. A
// row of ones times the same matrix reads it in order.
namespace ortwise::graph {
namespace {

constexpr std::int64_t fewest_rows = 8;
constexpr std::int64_t most_rows = 1 << 16;

Value* sum_as_matmul(Graph& graph, Node& node) {
  if (!node.is("ReduceSum")) return nullptr;
  Value* x = node.input(0);
  const auto shape = shape_of(x);
  if (!shape || shape->size() < 3 || dtype_of(x) != DType::float32) return nullptr;
  const std::int64_t axis = std::ssize(*shape) - 2;
  if (axes_of(node) != Shape{axis} && axes_of(node) != Shape{-2}) return nullptr;
  const std::int64_t rows = (*shape)[shape->size() - 2];
  if (rows < fewest_rows || rows > most_rows) return nullptr;

  const std::vector<float> ones(static_cast<std::size_t>(rows), 1);
  Value* sum = graph.add("MatMul", {graph.add_weight("ones", Tensor::from(ones, {1, rows})), x});
  return node.integer("keepdims", 1) != 0 ? sum : add_squeeze(graph, sum, axis);
}

}  // namespace

PassSpec sum_as_matmul_pass() {
  return {.name = "sum-as-matmul",
          .summary = "a sum over the rows of matrices becomes a product with a row of ones",
          .apply = everywhere<sum_as_matmul>};
}

}  // namespace ortwise::graph
