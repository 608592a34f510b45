#include "graph/layers.hpp"
#include "graph/match.hpp"

// MatMul and Gemm with a constant matrix, and ONNX Runtime's fused forms of them.
namespace ortwise::graph {
namespace {

// Gemm's third input is a bias if it is one constant row. Anything else is added as it is.
bool take_gemm_addend(FoundLayer& layer, const Node& gemm) {
  Value* addend = gemm.input(2);
  const float beta = gemm.get("beta", 1.0F);
  if (addend == nullptr) return true;
  const auto bias = finite_floats(addend);
  const kernels::Index outputs = layer.convolution.outputs;
  if (bias && (bias->shape() == Shape{outputs} || bias->shape() == Shape{1, outputs})) {
    for (const float value : bias->data<float>()) layer.weights.bias.push_back(beta * value);
    return true;
  }
  layer.inputs.push_back(addend);
  return beta == 1;
}

}  // namespace

std::optional<FoundLayer> match_product(Node& node) {
  const bool is_gemm = node.is("Gemm") || node.is("FusedGemm", "com.microsoft");
  if (!is_gemm && !node.is("MatMul") && !node.is("FusedMatMul", "com.microsoft")) return {};
  if (node.integer("transBatchA", 0) != 0 || node.integer("transBatchB", 0) != 0) return {};
  const auto matrix = finite_floats(node.input(1));
  const auto activation = fused_activation(node);
  const float alpha = node.get("alpha", 1.0F);
  if (!matrix || matrix->shape().size() != 2 || matrix->size() == 0 || !activation ||
      node.input(0) == nullptr || !kernels::can_pack(matrix->data<float>(), alpha)) {
    return {};
  }
  const bool transposed = node.integer("transB", 0) != 0;
  const kernels::Index inputs = matrix->shape()[transposed ? 1 : 0];
  const kernels::Index outputs = matrix->shape()[transposed ? 0 : 1];
  FoundLayer layer{
      .op = "MatMul",
      .nodes = {&node},
      .inputs = {node.input(0)},
      .output = node.output(),
      .convolution = {.inputs = inputs,
                      .outputs = outputs,
                      .input_layout = node.integer("transA", 0) != 0 ? kernels::channels_first
                                                                     : kernels::channels_last,
                      .activation = *activation},
      .weights = {.data = matrix->data<float>().data(),
                  .by_output = multiples(outputs, transposed ? inputs : 1),
                  .by_input = multiples(inputs, transposed ? 1 : outputs),
                  .by_tap = {0},
                  .factor = alpha},
      .source = *matrix};
  if (is_gemm && !take_gemm_addend(layer, node)) return {};
  return layer;
}

}  // namespace ortwise::graph
