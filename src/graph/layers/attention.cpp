#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/inference.hpp"
#include "graph/layers.hpp"
#include "graph/match.hpp"

// MatMul(Softmax(MatMul(Q, K) * scale + mask), V), with the transposes and scales around it.
namespace ortwise::graph {
namespace {

// Null unless it is a MatMul, or ONNX Runtime's form of one with transposes and a scale.
Node* plain_product(Node* node) {
  if (node == nullptr || node->inputs.size() != 2) return nullptr;
  const bool is_fused = node->is("FusedMatMul", "com.microsoft") &&
                        node->integer("transBatchA", 0) == 0 &&
                        node->integer("transBatchB", 0) == 0;
  return node->is("MatMul") || is_fused ? node : nullptr;
}

Node* own_producer(const Value* value) {
  return only_reader(value) != nullptr ? source(value)->producer : nullptr;
}

// The value before it was multiplied or divided by constants, which go into the scale.
Value* unscaled(Value* value, FoundLayer& layer) {
  while (Node* node = own_producer(value)) {
    const auto product = product_of(*node);
    if (!product || product->factors.size() != 1 || product->scalar_rank > 2 ||
        !std::isnormal(product->coefficient)) {
      break;
    }
    layer.attention->scale *= static_cast<float>(product->coefficient);
    layer.nodes.push_back(node);
    value = product->factors[0];
  }
  return value;
}

std::optional<Shape> permutation_of(const Node* transpose) {
  if (transpose == nullptr || !transpose->is("Transpose")) return {};
  Shape order = transpose->get("perm", Shape{});
  if (order.size() < 2 || !std::ranges::is_permutation(order, multiples(std::ssize(order), 1)))
    return {};
  return order;
}

// Adds Q, K or V to the inputs, as it was before any transpose.
bool take_matrix(Value* value, bool transposed, FoundLayer& layer) {
  Node* transpose = own_producer(value);
  std::optional<Shape> order = permutation_of(transpose);
  if (order) {
    layer.nodes.push_back(transpose);
    value = transpose->input(0);
  } else if (const auto shape = shape_of(value); shape && shape->size() >= 2) {
    order = multiples(std::ssize(*shape), 1);
  } else {
    return false;
  }
  if (transposed) std::iter_swap(order->end() - 1, order->end() - 2);
  layer.attention->orders[layer.inputs.size()] = *order;
  layer.inputs.push_back(value);
  return true;
}

// The product of Q and K, if `scores` is that, scaled.
Node* scores_product(Value* scores, FoundLayer& layer) {
  FoundLayer attempt = layer;
  Node* product = plain_product(own_producer(unscaled(scores, attempt)));
  if (product != nullptr) layer = std::move(attempt);
  return product;
}

}  // namespace

std::optional<FoundLayer> match_attention(Node& softmax) {
  if (!softmax.is("Softmax")) return {};
  Node* second = plain_product(only_reader(softmax.output()));
  if (second == nullptr || source(second->input(0)) != softmax.output() ||
      second->integer("transA", 0) != 0 || second->get("alpha", 1.0F) != 1) {
    return {};
  }
  FoundLayer layer{.op = "Attention",
                   .nodes = {&softmax, second},
                   .output = second->output(),
                   .attention = kernels::Attention{}};
  Node* first = scores_product(softmax.input(0), layer);
  Value* mask = nullptr;
  if (Node* add = made_only_by(softmax.input(0), "Add")) {
    layer.nodes.push_back(add);
    for (std::size_t i = 0; i < 2 && first == nullptr; ++i) {
      first = scores_product(add->input(i), layer);
      mask = add->input(1 - i);
    }
  }
  if (first == nullptr) return {};
  layer.nodes.push_back(first);
  layer.attention->scale *= first->get("alpha", 1.0F);
  if (!take_matrix(unscaled(first->input(0), layer), first->integer("transA", 0) != 0, layer) ||
      !take_matrix(unscaled(first->input(1), layer), first->integer("transB", 0) != 0, layer) ||
      !take_matrix(second->input(1), second->integer("transB", 0) != 0, layer)) {
    return {};
  }
  const auto is_float = [](const Value* value) { return dtype_of(value) == DType::float32; };
  if (std::ranges::none_of(layer.inputs, is_float)) return {};

  // The ranks say which axis the softmax runs along, and how many the result has.
  auto& orders = layer.attention->orders;
  std::size_t rank = std::max(orders[0].size(), orders[1].size());
  if (mask != nullptr) {
    layer.inputs.push_back(mask);
    // A mask of unknown rank is taken to add no axes. The operator fails if it does.
    rank = std::max(rank, least_rank(mask));
  }
  const std::int64_t axis = softmax.integer("axis", softmax.graph->opset() >= 13 ? -1 : 1);
  if (axis != -1 && axis != static_cast<std::int64_t>(rank) - 1) return {};
  orders[3] = multiples(static_cast<std::int64_t>(std::max(rank, orders[2].size())), 1);

  Node* after = only_reader(layer.output);
  if (const auto order = permutation_of(after);
      order && order->size() == orders[3].size() && order->back() == orders[3].back()) {
    orders[3] = *order;
    layer.nodes.push_back(after);
    layer.output = after->output();
  }
  return layer;
}

}  // namespace ortwise::graph
