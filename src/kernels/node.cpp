#include "kernels/node.hpp"

#include <cstring>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace ortwise::kernels {
namespace {

void expect(bool condition, const char* otherwise) {
  if (!condition) throw std::invalid_argument(otherwise);
}

Index product_of(std::span<const Index> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Index{1}, std::multiplies());
}

/// A tensor's sizes and strides, in the order in which it is read.
struct View {
  explicit View(const Sizes& sizes) : shape(sizes), strides(sizes.size(), 1) {
    for (Index i = std::ssize(shape) - 2; i >= 0; --i) strides[i] = strides[i + 1] * shape[i + 1];
  }
  View(const Sizes& sizes, const Sizes& order) : View(sizes) {
    expect(order.size() == sizes.size() && order.size() >= 2, "an input has the wrong rank");
    const View plain = *this;
    for (std::size_t i = 0; i < order.size(); ++i) {
      shape[i] = plain.shape.at(order[i]);
      strides[i] = plain.strides.at(order[i]);
    }
  }

  /// Counted from the last, which is 1. A size of 1 is read again and again.
  [[nodiscard]] Index size(std::size_t i) const {
    return i <= shape.size() ? shape[shape.size() - i] : 1;
  }
  [[nodiscard]] Index stride(std::size_t i) const {
    return size(i) == 1 ? 0 : strides[shape.size() - i];
  }

  /// Where each element of `over` starts, when this is broadcast to that shape plus `inner` more.
  [[nodiscard]] Sizes offsets(const Sizes& over, std::size_t inner) const {
    Sizes list(product_of(over));
    Index filled = 1;
    for (std::size_t i = 1; i <= over.size() && !list.empty(); ++i) {
      const Index end = filled * over[over.size() - i];
      for (Index j = filled; j < end; ++j) list[j] = list[j - filled] + stride(inner + i);
      filled = end;
    }
    return list;
  }

  Sizes shape;
  Sizes strides;
};

Sizes broadcast(Sizes a, Sizes b) {
  if (a.size() < b.size()) a.swap(b);
  auto size = a.rbegin();
  for (auto other = b.rbegin(); other != b.rend(); ++other, ++size) {
    expect(*size == *other || *size == 1 || *other == 1, "the inputs' shapes do not broadcast");
    if (*size == 1) *size = *other;
  }
  return a;
}

Sizes without_last(const Sizes& shape, Index count) {
  return {shape.begin(), shape.end() - std::min(count, std::ssize(shape))};
}

struct Packed {
  explicit Packed(const Operand& packed) : size(product_of(packed.shape)) {
    Header header;
    expect(size >= Header::words, "the packed weights are damaged");
    std::memcpy(static_cast<void*>(&header), packed.data, sizeof header);
    routines = header.lanes == 16 ? avx512_routines() : avx2_routines();
    expect(routines != nullptr && routines->lanes == header.lanes,
           "the weights were packed for another CPU");
    arithmetic = {header.block, header.winograd != 0};
    expect(header.block >= 0 && header.block <= 512, "the packed weights are damaged");
  }

  Index size;
  const Routines* routines;
  Arithmetic arithmetic;
};

/// The call with its sizes, and the output's shape.
std::pair<ConvolutionCall, Sizes> fit(const Convolution& layer, Sizes shape) {
  const Index rank = std::ssize(shape);
  expect(rank > 0, "the input is a scalar");
  if (layer.kind == Convolution::product) {
    const bool transposed = layer.input_layout == channels_first && rank > 1;
    if (transposed) std::swap(shape[rank - 2], shape[rank - 1]);
    expect(shape.back() == layer.inputs, "the input's last size differs from the weights' first");
    const Index rows = product_of(without_last(shape, 1));
    ConvolutionCall call(layer, transposed ? product_of(without_last(shape, 2)) : 1,
                         {1, transposed ? shape[rank - 2] : rows});
    call.input_channels = std::exchange(shape.back(), layer.outputs);
    return {std::move(call), std::move(shape)};
  }
  expect(rank == 3 || rank == 4, "a convolution's input has the wrong rank");
  // Weights that the runtime has blocked have zeros for the channels that fill the last block.
  const Index spare = layer.inputs - shape[1];
  expect(spare == 0 || (layer.input_layout == channels_first && spare > 0 && spare < 16),
         "the input's channels differ from the weights'");
  ConvolutionCall call(layer, shape[0], {rank == 4 ? shape[2] : 1, shape.back()});
  call.input_channels = std::exchange(shape[1], layer.outputs);
  shape[2] = call.out_size[0];
  shape.back() = call.out_size[1];
  return {std::move(call), std::move(shape)};
}

void compute(const ConvolutionCall& unplanned, const Operand& weights, Arithmetic arithmetic,
             Caller& caller) {
  const Packed packed(weights);
  const Routines& routines = *packed.routines;
  const PackedLayout layout(unplanned.layer, packed.arithmetic, routines.lanes);
  expect(layout.size == packed.size && (!arithmetic.winograd || admits_winograd(unplanned.layer)),
         "the packed weights are those of another layer");
  for (const Layout block : {unplanned.layer.input_layout, unplanned.layer.output_layout}) {
    expect(block == channels_first || block % routines.lanes == 0, "the layout is unknown");
  }
  ConvolutionCall call = unplanned;
  call.plan(arithmetic, routines.panel);
  std::vector<std::atomic<bool>> unfit(call.arithmetic.winograd ? call.images : 0);
  call.unfit = unfit.data();
  call.bias = weights.data + Header::words;
  call.weights = weights.data + (call.arithmetic.winograd ? layout.winograd : layout.direct);
  caller.in_parallel(call.tasks(), [&](Index task) { routines.convolve(call, task); });

  // Such an image is computed again by the direct sum. The others' results stay as they are.
  for (Index image = 0; image < std::ssize(unfit); ++image) {
    if (!unfit[image]) continue;
    ConvolutionCall again = unplanned;
    const Index place = image * call.layer.outputs * product_of(call.out_size);
    again.images = 1;
    again.input += image * call.input_channels * product_of(call.in_size);
    again.output += place;
    for (const float*& addend : again.addends) addend += place;
    compute(again, weights, {arithmetic.block}, caller);
  }
}

/// The shape of a tensor's elements in memory.
Sizes as_laid_out(Sizes shape, Layout layout) {
  if (layout <= channels_first) return shape;
  expect(shape.size() == 4 && shape[1] % layout == 0, "an input is not in the blocked layout");
  return {shape[0], shape[1] / layout, shape[2], shape[3], layout};
}

/// to += from, which is broadcast to `shape`.
void add_broadcast(const Operand& from, const Sizes& shape, float* to) {
  const View view(from.shape);
  const Index length = shape.back();
  const Index stride = view.stride(1);
  for (const Index offset : view.offsets(without_last(shape, 1), 1)) {
    for (Index i = 0; i < length; ++i) *to++ += from.data[offset + (i * stride)];
  }
}

template <class Float>
Matrices<Float> matrices(Float* data, const View& view, const Sizes& heads) {
  return {data, view.offsets(heads, 2), view.stride(2), view.stride(1)};
}

}  // namespace

void run_convolution(const Convolution& layer, std::span<const Operand> inputs, Caller& caller) {
  expect(inputs.size() >= 2, "inputs are missing");
  auto [call, shape] = fit(layer, inputs[0].shape);
  const auto addends = inputs.subspan(2);
  Sizes whole = shape;
  for (const Operand& addend : addends) whole = broadcast(whole, addend.shape);
  const Index size = product_of(whole);
  call.input = inputs[0].data;
  float* output = call.output = caller.allocate_output(whole);
  if (size == 0) return;

  const Packed packed(inputs[1]);
  const auto is_whole = [&](const Operand& addend) { return product_of(addend.shape) == size; };
  if (product_of(shape) == size && std::ranges::all_of(addends, is_whole)) {
    for (const Operand& addend : addends) call.addends.push_back(addend.data);
    compute(call, inputs[1], packed.arithmetic, caller);
    return;
  }
  // A pass cannot know the shapes. Where they do broadcast, the sums are finished afterwards.
  std::vector<float> sums(product_of(shape));
  call.output = sums.data();
  call.layer.activation = {};
  compute(call, inputs[1], packed.arithmetic, caller);
  std::fill_n(output, size, 0.0F);
  whole = as_laid_out(whole, layer.output_layout);
  add_broadcast({sums.data(), as_laid_out(shape, layer.output_layout)}, whole, output);
  for (const Operand& addend : addends) {
    add_broadcast({addend.data, as_laid_out(addend.shape, layer.output_layout)}, whole, output);
  }
  packed.routines->activate(layer.activation, std::span(output, size));
}

void run_combine(Index factors, std::span<const Operand> inputs, Caller& caller) {
  const Routines* routines = avx2_routines();
  expect(routines != nullptr && !inputs.empty(), "this CPU has no kernels");
  const Layout block = runtime_block();
  Sizes shape;
  for (const Operand& input : inputs) shape = broadcast(shape, input.shape);
  float* output = caller.allocate_output(shape);
  // A line is a whole image, unless an input is the same along only one of its axes.
  const bool in_lines = std::ranges::any_of(inputs, [&](const Operand& input) {
    const Index pixels = View(input.shape).size(1) * View(input.shape).size(2);
    return pixels != 1 &&
           pixels != product_of(std::span(shape).last(std::min<std::size_t>(2, shape.size())));
  });
  const std::size_t inner = in_lines ? 2 : 3;
  const Sizes lines = without_last(as_laid_out(shape, block), static_cast<Index>(inner));
  const Index length = in_lines ? shape[3] : shape[2] * shape[3];
  std::vector<Sizes> offsets;
  std::vector<Index> strides;
  for (const Operand& input : inputs) {
    const View view(as_laid_out(input.shape, block));
    offsets.push_back(view.offsets(lines, inner));
    strides.push_back(view.size(2) * (in_lines ? 1 : view.size(3)) == 1 ? 0 : block);
  }
  if (product_of(shape) == 0) return;
  const Index count = product_of(lines);
  const Index together = divide_up(Index{16} * 1024, length * block);
  caller.in_parallel(divide_up(count, together), [&](Index task) {
    std::vector<Pixels> pixels(inputs.size());
    for (Index line = task * together; line < std::min(count, (task + 1) * together); ++line) {
      for (std::size_t i = 0; i < inputs.size(); ++i)
        pixels[i] = {inputs[i].data + offsets[i][line], strides[i]};
      routines->combine(pixels, factors, block, length, output + (line * length * block));
    }
  });
}

void run_attention(const Attention& attention, std::span<const Operand> inputs, Caller& caller) {
  expect(inputs.size() >= 4, "inputs are missing");
  const Packed packed(inputs[1]);
  const View q(inputs[0].shape, attention.orders[0]);
  const View k(inputs[2].shape, attention.orders[1]);
  const View v(inputs[3].shape, attention.orders[2]);
  const Operand mask = inputs.size() > 4 ? inputs[4] : Operand{};

  Sizes scores = broadcast(without_last(q.shape, 2), without_last(k.shape, 2));
  scores.insert(scores.end(), {q.size(2), k.size(1)});
  scores = broadcast(scores, mask.shape);
  expect(q.size(1) == k.size(2) && scores.back() == v.size(2), "the matrices' sizes do not match");
  const Sizes heads = broadcast(without_last(scores, 2), without_last(v.shape, 2));
  AttentionCall call{.queries = scores[scores.size() - 2],
                     .keys = scores.back(),
                     .depth = q.size(1),
                     .width = v.size(1),
                     .scale = attention.scale,
                     .arithmetic = packed.arithmetic};

  Sizes result = heads;
  result.insert(result.end(), {call.queries, call.width});
  const Sizes& order = attention.orders[3];
  const Sizes shape = View(result, order).shape;
  Sizes inverse(order.size());
  for (Index i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  expect(order.back() == std::ssize(order) - 1, "the result's last dimension must stay last");
  float* output = caller.allocate_output(shape);
  if (product_of(shape) == 0 || call.keys == 0) {
    std::fill_n(output, product_of(shape), 0.0F);
    return;
  }
  call.q = matrices(inputs[0].data, q, heads);
  call.k = matrices(inputs[2].data, k, heads);
  std::swap(call.k.row_stride, call.k.column_stride);
  call.v = matrices(inputs[3].data, v, heads);
  call.mask = matrices(mask.data, View(mask.shape), heads);
  call.output = matrices(output, View(shape, inverse), heads);
  call.plan();
  caller.in_parallel(call.tasks(), [&](Index task) { packed.routines->attend(call, task); });
}

}  // namespace ortwise::kernels
