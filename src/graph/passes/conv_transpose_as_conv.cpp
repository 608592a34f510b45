#include <algorithm>
#include <limits>
#include <numeric>

#include "graph/match.hpp"
#include "support/base/tensors.hpp"

// With stride s, every s-th output of a ConvTranspose uses the same taps of the kernel. So it is a
// plain convolution with s times the channels, one set for each phase, which are then interleaved.
// The plain one has the blocked layout, and needs no buffer of overlapping columns.
//
// The kernel must be a whole number of strides. Otherwise some phases would need taps of zero,
// which cost time and turn infinity into NaN.
namespace ortwise::graph {
namespace {

struct Axis {
  std::int64_t stride;
  // For each phase.
  std::int64_t taps;
  // What is cut from the two ends of the whole result.
  std::int64_t crop_begin;
  std::int64_t crop_end;
};

std::optional<std::vector<Axis>> axes_of_transposed(const Node& node, const Shape& weights) {
  const std::size_t count = weights.size() - 2;
  const Shape strides = node.get("strides", Shape(count, 1));
  const Shape pads = node.get("pads", Shape(2 * count, 0));
  const Shape extra = node.get("output_padding", Shape(count, 0));
  const Shape kernel(weights.begin() + 2, weights.end());
  if (strides.size() != count || pads.size() != 2 * count || extra.size() != count ||
      node.get("dilations", Shape(count, 1)) != Shape(count, 1) ||
      node.get("kernel_shape", kernel) != kernel || node.attribute("output_shape") != nullptr ||
      node.get("auto_pad", std::string("NOTSET")) != "NOTSET") {
    return std::nullopt;
  }
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < count; ++i) {
    if (strides[i] < 1 || kernel[i] % strides[i] != 0 || pads[i] < 0 || extra[i] < 0 ||
        extra[i] > pads[count + i]) {
      return std::nullopt;
    }
    axes.push_back({strides[i], kernel[i] / strides[i], pads[i], pads[count + i] - extra[i]});
  }
  return axes;
}

// From [in, out / groups, kernel...] to [out * phases, in / groups, taps...], with the taps
// reversed.
Tensor by_phase(const Tensor& weights, std::int64_t groups, const std::vector<Axis>& axes) {
  const std::int64_t ins = weights.shape()[0] / groups;
  const std::int64_t outs = weights.shape()[1];
  Shape shape{outs * groups, ins};
  std::int64_t phases = 1;
  std::int64_t taps = 1;
  for (const Axis& axis : axes) {
    phases *= axis.stride;
    taps *= axis.taps;
    shape.push_back(axis.taps);
  }
  shape[0] *= phases;
  Tensor result = Tensor::zeros(DType::float32, shape);
  float* to = result.mutable_data<float>().data();
  const float* from = weights.data<float>().data();
  const std::int64_t places = phases * taps;
  for (std::int64_t place = 0; place < places; ++place) {
    std::int64_t phase = 0;
    std::int64_t tap = 0;
    std::int64_t inner = places;
    for (const Axis& axis : axes) {
      inner /= axis.stride * axis.taps;
      const std::int64_t along = place / inner % (axis.stride * axis.taps);
      phase = phase * axis.stride + along % axis.stride;
      tap = tap * axis.taps + (axis.taps - 1 - along / axis.stride);
    }
    for (std::int64_t in = 0; in < ins * groups; ++in) {
      for (std::int64_t out = 0; out < outs; ++out) {
        const std::int64_t channel = (in / ins * outs + out) * phases + phase;
        to[(channel * ins + in % ins) * taps + tap] = from[(in * outs + out) * places + place];
      }
    }
  }
  return result;
}

Tensor repeated(const Tensor& bias, std::int64_t channels) {
  const auto times = static_cast<std::size_t>(channels) / bias.size();
  std::vector<float> values;
  for (const float value : bias.data<float>()) values.insert(values.end(), times, value);
  return Tensor::from(std::move(values), {channels});
}

// Moves a factor of `stride` from the channels into `axis`, as its fastest part. One axis at a
// time, because ONNX Runtime is quick only at a Transpose that moves a single axis.
Value* add_interleave(Graph& graph, Value* x, std::size_t rank, std::int64_t channels,
                      std::size_t axis, std::int64_t stride) {
  // Reshape keeps the size where it is given 0; -1 would be refused for an empty batch.
  Shape split(rank + 1, 0);
  split[1] = channels;
  split[2] = stride;
  Value* phases = graph.add("Reshape", {add_unsqueeze(graph, x, 2), add_integers(graph, split)});
  Shape order(rank + 1);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(&order[2], &order[3], &order[axis + 1] + 1);
  Shape fewer(rank, 1);
  Shape more(rank, 1);
  fewer[1] = more[axis] = stride;
  Value* sizes = graph.add("Div", {graph.add("Shape", {x}), add_integers(graph, fewer)});
  sizes = graph.add("Mul", {sizes, add_integers(graph, more)});
  return graph.add("Reshape", {graph.add("Transpose", {phases}, {{"perm", order}}), sizes});
}

Value* add_crop(Graph& graph, Value* x, const std::vector<Axis>& axes) {
  Shape starts;
  Shape ends;
  Shape cropped;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].crop_begin == 0 && axes[i].crop_end == 0) continue;
    starts.push_back(axes[i].crop_begin);
    ends.push_back(axes[i].crop_end > 0 ? -axes[i].crop_end
                                        : std::numeric_limits<std::int64_t>::max());
    cropped.push_back(static_cast<std::int64_t>(i) + 2);
  }
  return cropped.empty() ? x : add_slice(graph, x, starts, ends, cropped);
}

// The whole result needs taps - 1 zeros at an end. Each zero fewer crops one stride, for free.
std::int64_t pad_for(const Axis& axis, std::int64_t& crop) {
  const std::int64_t fewer = std::min(axis.taps - 1, crop / axis.stride);
  crop -= fewer * axis.stride;
  return axis.taps - 1 - fewer;
}

Value* conv_transpose_as_conv(Graph& graph, Node& node) {
  if (!node.is("ConvTranspose") || node.input(0) == nullptr) return nullptr;
  // The convolution multiplies weights by its padding, so they must be finite.
  const auto weights = finite_floats(node.input(1));
  const auto bias = finite_floats(node.input(2));
  const std::int64_t groups = node.integer("group", 1);
  if (!weights || weights->size() == 0 || (node.input(2) != nullptr && !bias)) return nullptr;
  const Shape& shape = weights->shape();
  if ((shape.size() != 3 && shape.size() != 4) || groups < 1 || shape[0] % groups != 0 ||
      (bias && bias->shape() != Shape{shape[1] * groups})) {
    return nullptr;
  }
  auto axes = axes_of_transposed(node, shape);
  if (!axes) return nullptr;

  const Tensor phased = by_phase(*weights, groups, *axes);
  std::int64_t channels = phased.shape()[0];
  std::vector inputs{node.input(0), graph.add_weight(source(node.input(1))->name, phased)};
  if (bias) inputs.push_back(graph.add_weight("bias", repeated(*bias, channels)));
  Shape pads;
  for (Axis& axis : *axes) pads.push_back(pad_for(axis, axis.crop_begin));
  for (Axis& axis : *axes) pads.push_back(pad_for(axis, axis.crop_end));
  const Shape kernel(phased.shape().begin() + 2, phased.shape().end());
  Value* y =
      graph.add("Conv", inputs, {{"group", groups}, {"kernel_shape", kernel}, {"pads", pads}});
  // A layer is known by this name, once ONNX Runtime has renamed its weights.
  graph.rename(y, node.output()->name + "/phases");
  for (std::size_t i = axes->size(); i-- > 0;) {
    const std::int64_t stride = (*axes)[i].stride;
    channels /= stride;
    if (stride > 1) y = add_interleave(graph, y, shape.size(), channels, i + 2, stride);
  }
  return add_crop(graph, y, *axes);
}

}  // namespace

PassSpec conv_transpose_as_conv_pass() {
  return {.name = "conv-transpose-as-conv",
          .summary = "a ConvTranspose becomes a convolution and a shuffle",
          .apply = everywhere<conv_transpose_as_conv>};
}

}  // namespace ortwise::graph
