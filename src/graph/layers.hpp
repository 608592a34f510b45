#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "graph/graph.hpp"
#include "kernels/node.hpp"

// Finds what ortwise's kernels can run in a graph that ONNX Runtime has optimised.
namespace ortwise::graph {

/// Nodes that one of our operators can replace.
struct FoundLayer {
  /// The name of its weights in the original model, made unique.
  std::string name;
  /// "MatMul", "Conv", "ConvTranspose" or "Attention".
  std::string op;
  /// The product or the softmax comes first.
  std::vector<Node*> nodes;
  /// The operator's, without the packed weights.
  std::vector<Value*> inputs;
  Value* output = nullptr;

  /// Unset for the other layers, which have the fields below.
  std::optional<kernels::Attention> attention;
  kernels::Convolution convolution;
  kernels::Weights weights;
  /// Owns what `weights` points to.
  Tensor source;

  /// Those that it can be given, for the tuner to choose among.
  [[nodiscard]] bool admits(kernels::Arithmetic arithmetic) const;
  [[nodiscard]] Tensor pack(kernels::Arithmetic arithmetic) const;
};

/// No two share a node, so any of them can be replaced without the others.
[[nodiscard]] std::vector<FoundLayer> find_layers(Document& model, const Model& original);

/// Replaces each layer for which `packed` gives weights. Gives the new nodes, or null, by layer.
std::vector<Node*> replace_layers(Document& model, const std::vector<FoundLayer>& layers,
                                  const std::function<Value*(std::size_t layer)>& packed);

// For the files in layers/. A match is unset where anything about the node is not understood.

using Claimed = std::unordered_set<const Node*>;

[[nodiscard]] std::optional<FoundLayer> match_product(Node& node);
[[nodiscard]] std::optional<FoundLayer> match_convolution(Node& node);
[[nodiscard]] std::optional<FoundLayer> match_attention(Node& softmax);

/// The activation that ONNX Runtime has fused into a node, which may be none.
[[nodiscard]] std::optional<kernels::Activation> fused_activation(const Node& node);
/// Takes in the scales, biases, additions, activation and change of layout that follow the layer.
void fuse_following(FoundLayer& layer, const Claimed& claimed);
/// Takes in the change of layout and the leaky ReLU before it.
void fuse_preceding(FoundLayer& layer, const Claimed& claimed);

void name_layers(std::vector<FoundLayer>& layers, const Model& original);

/// 0, step, 2 * step, and so on.
[[nodiscard]] std::vector<kernels::Index> multiples(kernels::Index count, kernels::Index step);

}  // namespace ortwise::graph
