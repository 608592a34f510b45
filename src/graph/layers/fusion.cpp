#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/inference.hpp"
#include "graph/layers.hpp"
#include "graph/match.hpp"
#include "kernels/operators.hpp"

// A layer computes activation(factor * product + bias + addends). Each rule here takes in one
// neighbouring node, if that form can still express the result.
namespace ortwise::graph {
namespace {

using kernels::Activation;
using kernels::Index;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr std::string_view microsoft = "com.microsoft";
constexpr std::string_view blocked = "com.microsoft.nchwc";

std::optional<Activation> named_activation(std::string_view name, std::optional<float> a,
                                           std::optional<float> b) {
  if (name == "Relu") return Activation{Activation::clip, 0, infinity};
  if (name == "LeakyRelu") return Activation{Activation::leaky_relu, a.value_or(0.01F)};
  if (name == "HardSigmoid")
    return Activation{Activation::hard_sigmoid, a.value_or(0.2F), b.value_or(0.5F)};
  if (name == "HardSwish")
    return Activation{Activation::hard_swish, a.value_or(1.0F / 6), b.value_or(0.5F)};
  if (name == "Sigmoid") return Activation{Activation::sigmoid};
  if (name == "Tanh") return Activation{Activation::tanh};
  if (name == "Clip" && a && b) return Activation{Activation::clip, *a, *b};
  return std::nullopt;
}

std::optional<float> real(const Node& node, std::string_view key) {
  return node.attribute(key) != nullptr ? std::optional(node.get(key, 0.0F)) : std::nullopt;
}

std::optional<Activation> activation_of(const Node& node) {
  if (node.is("QuickGelu", microsoft))
    return Activation{Activation::swish, node.get("alpha", 1.702F)};
  if (node.is("Gelu", microsoft) || node.is("BiasGelu", microsoft))
    return Activation{Activation::gelu};
  if (node.is("FastGelu", microsoft)) return Activation{Activation::gelu_tanh};
  if (!node.domain.empty()) return std::nullopt;
  if (node.is("Gelu")) {
    const bool tanh = node.get<std::string>("approximate", "none") == "tanh";
    return Activation{tanh ? Activation::gelu_tanh : Activation::gelu};
  }
  if (!node.is("Clip")) return named_activation(node.op, real(node, "alpha"), real(node, "beta"));
  // A bound that is left out is the largest float, so Clip makes infinity finite.
  constexpr float largest = std::numeric_limits<float>::max();
  return named_activation(
      node.op, node.input(1) != nullptr ? scalar(node.input(1)) : node.get("min", -largest),
      node.input(2) != nullptr ? scalar(node.input(2)) : node.get("max", largest));
}

// How many axes the layer's output is sure to have.
std::size_t output_rank(const FoundLayer& layer) {
  if (layer.convolution.kind != kernels::Convolution::product) return layer.source.shape().size();
  return std::max<std::size_t>(1, least_rank(layer.nodes[0]->output()));
}

// Takes a constant that is the same for all pixels, or rows, into the bias.
bool take_bias(FoundLayer& layer, const Value* value) {
  const kernels::Convolution& convolution = layer.convolution;
  const auto bias = finite_floats(value);
  const std::size_t rank = output_rank(layer);
  if (!bias || bias->shape().size() > rank) return false;
  if (bias->size() != 1) {
    if (convolution.output_layout > kernels::channels_first) return false;
    const std::size_t from_end = convolution.output_layout == kernels::channels_last ? 1 : rank - 1;
    const Shape& shape = bias->shape();
    if (shape.size() < from_end || shape[shape.size() - from_end] != convolution.outputs ||
        std::cmp_not_equal(bias->size(), convolution.outputs)) {
      return false;
    }
  }
  layer.weights.bias.resize(convolution.outputs);
  for (Index i = 0; i < convolution.outputs; ++i) {
    layer.weights.bias[i] += bias->data<float>()[bias->size() == 1 ? 0 : i];
  }
  return true;
}

bool take_scale(FoundLayer& layer, const Node& node) {
  const Value* operand = other_operand(node, layer.output);
  const auto number = scalar(operand);
  const bool divides = node.is("Div") && node.input(1) == operand;
  if (!number || (!divides && !node.is("Mul")) || constant(operand) == nullptr ||
      constant(operand)->shape().size() > output_rank(layer)) {
    return false;
  }
  const float scale = divides ? 1 / *number : *number;
  // A scale far from 1 could overflow or vanish in the weights, where it did not in the sums.
  if (std::isnan(scale) || std::abs(scale) <= 0x1p-20F || std::abs(scale) >= 0x1p20F ||
      !kernels::can_pack(layer.source.data<float>(), layer.weights.factor * scale)) {
    return false;
  }
  layer.weights.factor *= scale;
  for (float& bias : layer.weights.bias) bias *= scale;
  return true;
}

bool take_unblocking(FoundLayer& layer, const Node& node) {
  const Index channels = node.integer("channels", 0);
  if (!node.is("ReorderOutput", blocked) || node.integer("channels_last", 0) != 0 ||
      layer.convolution.output_layout <= kernels::channels_first || channels <= 0 ||
      channels > layer.convolution.outputs) {
    return false;
  }
  layer.convolution.output_layout = kernels::channels_first;
  layer.convolution.outputs = channels;
  layer.weights.bias.resize(channels);
  return true;
}

bool take_blocking(FoundLayer& layer, const Node& node) {
  if (!node.is("ReorderInput", blocked) || node.integer("channels_last", 0) != 0 ||
      layer.convolution.kind == kernels::Convolution::product ||
      layer.convolution.output_layout != kernels::channels_first ||
      layer.convolution.outputs % kernels::runtime_block() != 0) {
    return false;
  }
  layer.convolution.output_layout = kernels::runtime_block();
  return true;
}

bool take_blocked_addends(FoundLayer& layer, const Node& node) {
  if (node.get("factors", Shape{}) != Shape{1} ||
      layer.convolution.output_layout <= kernels::channels_first)
    return false;
  std::ranges::remove_copy(node.inputs, std::back_inserter(layer.inputs), layer.output);
  return true;
}

bool take(FoundLayer& layer, const Node& node) {
  const bool has_addends = layer.inputs.size() > 1;
  if (!has_addends && (take_unblocking(layer, node) || take_blocking(layer, node))) return true;
  if (layer.convolution.activation.kind != Activation::none) return false;
  if (!has_addends && take_scale(layer, node)) return true;
  if (node.is("Combine", kernels::domain)) return take_blocked_addends(layer, node);
  if (node.is("Add")) {
    Value* addend = other_operand(node, layer.output);
    if (addend != nullptr && !take_bias(layer, addend)) layer.inputs.push_back(addend);
    return addend != nullptr;
  }
  const auto activation = activation_of(node);
  if (!activation || source(node.input(0)) != layer.output) return false;
  // A GELU's own bias runs along the last axis.
  if (node.domain == microsoft && node.input(1) != nullptr &&
      (layer.convolution.output_layout != kernels::channels_last ||
       !take_bias(layer, node.input(1)))) {
    return false;
  }
  layer.convolution.activation = *activation;
  return true;
}

// x * HardSigmoid(x), which reads x twice.
void take_hard_swish(FoundLayer& layer, const Claimed& claimed) {
  const Value* x = layer.output;
  if (layer.convolution.activation.kind != Activation::none || x->is_output ||
      x->readers.size() != 2)
    return;
  for (Node* gate : x->readers) {
    Node* product = gate->is("HardSigmoid") ? only_reader(gate->output()) : nullptr;
    if (product == nullptr || !product->is("Mul") || product->graph != x->graph ||
        other_operand(*product, gate->output()) != x || claimed.contains(product)) {
      continue;
    }
    layer.convolution.activation = *activation_of(*gate);
    layer.convolution.activation.kind = Activation::hard_swish;
    layer.nodes.insert(layer.nodes.end(), {gate, product});
    layer.output = product->output();
    return;
  }
}

}  // namespace

std::optional<Activation> fused_activation(const Node& node) {
  const auto name = node.get<std::string>("activation", "");
  if (name.empty()) return Activation{};
  const auto list = node.get("activation_params", std::vector<float>{});
  return named_activation(name, !list.empty() ? list[0] : real(node, "activation_alpha"),
                          list.size() > 1 ? list[1] : real(node, "activation_beta"));
}

void fuse_following(FoundLayer& layer, const Claimed& claimed) {
  while (true) {
    take_hard_swish(layer, claimed);
    Node* next = only_reader(layer.output);
    if (next == nullptr || claimed.contains(next) || !take(layer, *next)) return;
    layer.nodes.push_back(next);
    layer.output = next->output();
  }
}

void fuse_preceding(FoundLayer& layer, const Claimed& claimed) {
  Node* reorder = made_only_by(layer.inputs[0], "ReorderInput", blocked);
  if (reorder != nullptr && !claimed.contains(reorder) &&
      reorder->integer("channels_last", 0) == 0 &&
      layer.convolution.input_layout > kernels::channels_first) {
    layer.convolution.input_layout = kernels::channels_first;
    layer.inputs[0] = reorder->input(0);
    layer.nodes.push_back(reorder);
  }
  reorder = made_only_by(layer.inputs[0], "ReorderOutput", blocked);
  if (reorder != nullptr && !claimed.contains(reorder) &&
      reorder->integer("channels_last", 0) == 0 &&
      layer.convolution.kind != kernels::Convolution::product &&
      layer.convolution.input_layout == kernels::channels_first &&
      reorder->integer("channels", 0) == layer.convolution.inputs &&
      layer.convolution.inputs % kernels::runtime_block() == 0) {
    layer.convolution.input_layout = kernels::runtime_block();
    layer.inputs[0] = reorder->input(0);
    layer.nodes.push_back(reorder);
  }
  // It costs so little here that each of its readers may as well do it again.
  Node* leaky = made_by(layer.inputs[0], "LeakyRelu");
  if (leaky != nullptr && !claimed.contains(leaky)) {
    layer.convolution.input_slope = leaky->get("alpha", 0.01F);
    if (only_reader(layer.inputs[0]) != nullptr) layer.nodes.push_back(leaky);
    layer.inputs[0] = leaky->input(0);
  }
}

}  // namespace ortwise::graph
