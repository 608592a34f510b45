#include <algorithm>
#include <cfloat>
#include <cmath>

#include "graph/inference.hpp"
#include "graph/match.hpp"
#include "support/base/tensors.hpp"

// Scales and shifts by channel, on either side of a convolution, go into its weights and bias.
// ONNX Runtime folds only some of them, and only after a Conv. Each that it leaves costs a pass
// over the data, and the blocked layout.
namespace ortwise::graph {
namespace {

using Numbers = std::vector<double>;

// x * scale + shift, for each channel.
struct Affine {
  Numbers scale;
  Numbers shift;

  explicit Affine(std::size_t channels) : scale(channels, 1), shift(channels, 0) {}

  [[nodiscard]] Affine then(Affine next) const {
    for (std::size_t c = 0; c < scale.size(); ++c) {
      next.shift[c] += shift[c] * next.scale[c];
      next.scale[c] *= scale[c];
    }
    return next;
  }
};

// What a convolution reads or writes.
struct Side {
  std::size_t rank;
  std::size_t channels;
};

std::optional<Numbers> vector_of(const Value* value, std::size_t size) {
  const auto tensor = finite_floats(value);
  if (!tensor || tensor->size() != size) return std::nullopt;
  return Numbers(tensor->data<float>().begin(), tensor->data<float>().end());
}

std::optional<Numbers> by_channel(const Value* value, Side side) {
  const Weight* weight = constant(value);
  const Shape shape = weight != nullptr ? weight->shape() : Shape{};
  if (shape.size() > side.rank) return std::nullopt;
  if (const auto number = scalar(value)) {
    return std::isfinite(*number) ? std::optional(Numbers(side.channels, *number)) : std::nullopt;
  }
  if (shape.size() + 1 < side.rank) return std::nullopt;
  const auto along_channels = static_cast<std::size_t>(shape[shape.size() + 1 - side.rank]);
  return along_channels == side.channels ? vector_of(value, side.channels) : std::nullopt;
}

std::optional<Affine> batch_norm(const Node& node, std::size_t channels) {
  const auto scale = vector_of(node.input(1), channels);
  const auto shift = vector_of(node.input(2), channels);
  const auto mean = vector_of(node.input(3), channels);
  const auto variance = vector_of(node.input(4), channels);
  if (!scale || !shift || !mean || !variance || node.outputs.size() != 1 ||
      node.integer("training_mode", 0) != 0 || node.integer("spatial", 1) != 1) {
    return std::nullopt;
  }
  Affine affine(channels);
  for (std::size_t c = 0; c < channels; ++c) {
    affine.scale[c] = (*scale)[c] / std::sqrt((*variance)[c] + node.get("epsilon", 1e-5F));
    affine.shift[c] = (*shift)[c] - (*mean)[c] * affine.scale[c];
  }
  return affine;
}

// What `node` does to `x`, if it only scales or shifts it.
std::optional<Affine> affine_of(const Node& node, const Value* x, Side side) {
  const bool comes_first = source(node.input(0)) == source(x);
  if (node.is("BatchNormalization") && comes_first) return batch_norm(node, side.channels);
  if (!node.is("Add") && !node.is("Sub") && !node.is("Mul") && !(node.is("Div") && comes_first)) {
    return std::nullopt;
  }
  const auto numbers = by_channel(other_operand(node, x), side);
  if (!numbers) return std::nullopt;
  Affine affine(side.channels);
  for (std::size_t c = 0; c < side.channels; ++c) {
    const double number = (*numbers)[c];
    if (node.is("Mul")) affine.scale[c] = number;
    if (node.is("Div")) affine.scale[c] = 1 / number;
    if (node.is("Add")) affine.shift[c] = number;
    if (node.is("Sub")) affine.shift[c] = comes_first ? -number : number;
    if (node.is("Sub") && !comes_first) affine.scale[c] = -1;
  }
  return affine;
}

// The steps on one side of a convolution, and the value at their far end.
struct Chain {
  Affine affine;
  Value* end;
  bool left_by_runtime = false;
};

Chain chain_after(const Node& conv, Side side) {
  Chain chain{Affine(side.channels), conv.output()};
  while (const Node* node = only_reader(chain.end)) {
    const auto step = affine_of(*node, chain.end, side);
    if (!step || node->output() == nullptr) break;
    const bool is_usual = node->is("BatchNormalization") ||
                          (constant(node->input(1)) != nullptr &&
                           (node->is("Mul") || (node->is("Add") && !scalar(node->input(1)))));
    chain.left_by_runtime = chain.left_by_runtime || !is_usual || !conv.is("Conv");
    chain.affine = chain.affine.then(*step);
    chain.end = node->output();
  }
  return chain;
}

// The constant may be what gives the convolution its axes or its channels.
bool may_broadcast(const Node& node, const Value* x, Side side) {
  if (node.is("BatchNormalization")) return false;
  const Value* operand = other_operand(node, x);
  if (scalar(operand) && constant(operand)->shape().size() < side.rank) return false;
  const auto shape = shape_of(x);
  return !shape || shape->size() != side.rank ||
         (!scalar(operand) && (*shape)[1] != static_cast<std::int64_t>(side.channels));
}

// Without its last halving, ONNX Runtime would not know a GELU, which it fuses.
bool may_end_gelu(const Node& node) {
  const auto product = product_of(node);
  return product && product->coefficient == 0.5 && product->factors.size() == 2;
}

Chain chain_before(const Node& conv, Side side) {
  const auto is_zero = [](auto number) { return number == 0; };
  // A shift would not reach the zeros around the input, or those that ConvTranspose puts between.
  const bool can_shift = conv.is("Conv") &&
                         std::ranges::all_of(conv.get("pads", Shape{}), is_zero) &&
                         !conv.get("auto_pad", std::string()).starts_with("SAME");
  Chain chain{Affine(side.channels), conv.input(0)};
  while (const Node* producer = source(chain.end)->producer) {
    const Node* node = made_only_by(chain.end, producer->op);
    if (node == nullptr) break;
    const bool constant_first = constant(node->input(0)) != nullptr;
    Value* x = node->input(constant_first ? 1 : 0);
    const auto step = x != nullptr ? affine_of(*node, x, side) : std::nullopt;
    if (!step || may_broadcast(*node, x, side) || may_end_gelu(*node)) break;
    if (!can_shift && !std::ranges::all_of(step->shift, is_zero)) break;
    // The inputs then lie far from zero, and their sums would cancel against the bias.
    const auto is_far = [](double shift) { return std::abs(shift) > 256; };
    if (std::ranges::any_of(step->shift, is_far)) break;
    chain = {step->then(chain.affine), x, true};
  }
  // Steps that directly follow another Conv were that one's to take, here or in ONNX Runtime.
  if (made_only_by(chain.end, "Conv") != nullptr) return {Affine(side.channels), conv.input(0)};
  return chain;
}

struct Layer {
  Tensor weights;
  Numbers bias;
};

// Unset if a weight would overflow or vanish, which would change where infinity becomes NaN.
std::optional<Layer> folded(const Node& conv, Layer layer, const Affine& in, const Affine& out) {
  layer.weights = layer.weights.clone();
  const auto weights = layer.weights.mutable_data<float>();
  const auto rows = static_cast<std::size_t>(layer.weights.shape()[0]);
  const auto columns = static_cast<std::size_t>(layer.weights.shape()[1]);
  const std::size_t taps = weights.size() / (rows * columns);
  const std::size_t rows_per_group = rows / static_cast<std::size_t>(conv.integer("group", 1));
  const bool is_transposed = conv.is("ConvTranspose");
  const auto fits = [](double number) { return std::abs(number) <= FLT_MAX; };
  for (std::size_t pair = 0; pair < rows * columns; ++pair) {
    std::size_t to = pair / columns;
    std::size_t from = to / rows_per_group * columns + pair % columns;
    if (is_transposed) std::swap(from, to);
    for (float& weight : weights.subspan(pair * taps, taps)) {
      layer.bias[to] += weight * in.shift[from];
      const double scaled = weight * in.scale[from] * out.scale[to];
      if (!fits(scaled) || (weight != 0 && static_cast<float>(scaled) == 0)) return std::nullopt;
      weight = static_cast<float>(scaled);
    }
  }
  for (std::size_t c = 0; c < layer.bias.size(); ++c) {
    layer.bias[c] = layer.bias[c] * out.scale[c] + out.shift[c];
  }
  return std::ranges::all_of(layer.bias, fits) ? std::optional(layer) : std::nullopt;
}

bool fold(Graph& graph, const Node& conv) {
  const Weight* weight = constant(conv.input(1));
  const std::int64_t groups = conv.integer("group", 1);
  if (weight == nullptr || conv.input(0) == nullptr || weight->shape().size() < 3 ||
      element_count(weight->shape()) == 0 || groups < 1 || weight->shape()[0] % groups != 0) {
    return false;
  }
  const Shape shape = weight->shape();
  Side in{shape.size(), static_cast<std::size_t>(shape[1] * groups)};
  Side out{shape.size(), static_cast<std::size_t>(shape[0])};
  if (conv.is("ConvTranspose")) std::swap(in, out);
  const Chain before = chain_before(conv, in);
  const Chain after = chain_after(conv, out);
  if (!before.left_by_runtime && !after.left_by_runtime) return false;

  const auto weights = finite_floats(conv.input(1));
  const auto bias =
      conv.input(2) != nullptr ? vector_of(conv.input(2), out.channels) : Numbers(out.channels);
  if (!weights || !bias) return false;
  const auto layer = folded(conv, {*weights, *bias}, before.affine, after.affine);
  if (!layer) return false;
  const std::string name = source(conv.input(1))->name;
  const std::vector<float> shifts(layer->bias.begin(), layer->bias.end());
  const std::vector inputs{source(before.end), graph.add_weight(name, layer->weights),
                           graph.add_weight("bias", Tensor::from(shifts, {std::ssize(shifts)}))};
  graph.replace(after.end, graph.add(conv.op, inputs, conv.attributes));
  return true;
}

std::size_t fold_all(Document& model, const PassContext& context) {
  expect_no_parameters(context);
  std::size_t changes = 0;
  rewrite(model, [&](Graph& graph, Node& node) -> Value* {
    // What is replaced is the end of the chain, not this node's output.
    if ((node.is("Conv") || node.is("ConvTranspose")) && fold(graph, node)) ++changes;
    return nullptr;
  });
  return changes;
}

}  // namespace

PassSpec fold_into_conv_pass() {
  return {.name = "fold-into-conv",
          .summary = "scales, biases and batch norms around a convolution go into its weights",
          .apply = fold_all};
}

}  // namespace ortwise::graph
