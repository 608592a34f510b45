#pragma once

#include "kernels/vector/activations.hpp"
#include "kernels/vector/staging.hpp"
#include "kernels/vector/tile.hpp"
#include "kernels/vector/winograd.hpp"

namespace ortwise::kernels::ORTWISE_ISA {

// A task copies a window of the input into rows of channels, one for each pixel, and stages them.
// Each tap of the kernel is then the same rows at another offset, so nothing is copied per tap.
// Panel by panel, it multiplies into a buffer of sums, and finishes those into the output.

/// In int16, a row with an infinite input has sums of NaN. This gives it the signs that fp32 would.
inline void restore_infinities(const Scratch& scratch, const Product& product,
                               const RowFormat& format, const float* weights, Index width,
                               float* all_sums) {
  for (const Row& row : product.rows) {
    float* sums = all_sums + row.sums;
    if (!std::isnan(sums[0])) continue;
    std::fill_n(sums, width, 0.0F);
    const auto* pairs = reinterpret_cast<const std::byte*>(weights);
    for (Index r = 0; r < std::ssize(product.runs); ++r) {
      const Run run = product.runs[r];
      const float* values = scratch.floats +
                            ((row.staged + run.start) / format.stride * format.padded()) +
                            (r % format.blocks * format.block_size);
      for (Index i = 0; i < 2 * run.steps; ++i) {
        for (Index n = 0; n < width && !std::isfinite(values[i]); ++n) {
          std::int16_t weight = 0;
          std::memcpy(&weight, pairs + (4 * ((i / 2 * width) + n)) + (2 * (i % 2)), 2);
          sums[n] += values[i] * static_cast<float>(weight);
        }
      }
      pairs += 4 * (run.steps + 1) * width;
    }
  }
}

/// Adds the addends to one panel's sums for adjacent pixels, activates them and stores them.
inline void finish_pixels(const ConvolutionCall& call, const float* sums, Index image, Index column,
                          Index first, Index count) {
  const Convolution& layer = call.layer;
  const Placing output(layer.output_layout, layer.outputs, call.out_size[0] * call.out_size[1]);
  const Index channels = std::min(panel, layer.outputs - column);
  if (layer.output_layout != channels_first) {
    for (Index c = 0; c < channels; c += lanes) {
      finish(
          {sums + c, panel, output.at(image, column + c, first), output.block, count, channels - c},
          call.addends, layer.activation, call.output);
    }
    return;
  }
  constexpr Index together = 4096 / panel;
  alignas(64) std::array<float, panel * together> planes;
  for (Index done = 0; done < count; done += together) {
    const Index size = std::min(together, count - done);
    transpose(sums + (done * panel), panel, size, channels, planes.data(), together, size);
    for (Index c = 0; c < channels; ++c) {
      finish(&planes[c * together], size, output.at(image, column + c, first + done), call.addends,
             layer.activation, call.output);
    }
  }
}

/// Leaves the window's sums for one panel in the scratch buffer, pixel by pixel.
inline void sum_panel(const ConvolutionCall& call, const Window& window, Index column,
                      Scratch& scratch) {
  const RowFormat& format = call.format;
  const Axis& across = call.layer.axes[1];
  const Index width = round_up(std::min(panel, call.layer.outputs - column), lanes);
  const auto [height, length] = std::array{window.out[0].size, window.out[1].size};
  Index taps = 0;
  for (const Product& product : scratch.products) taps += std::ssize(product.runs) / format.blocks;
  const float* weights = call.weights + (column * taps * format.words);
  const float* bias = call.bias + column;
  float* sums =
      scratch.sums.reserve(((height * length) + (winograd_outputs * across.dilation)) * panel);

  if (!call.arithmetic.winograd) {
    for (const Product& product : scratch.products) {
      const float* next = multiply(scratch.staged, product, format.int16, weights, width, bias,
                                   sums, scratch.errands);
      if (!scratch.all_finite) restore_infinities(scratch, product, format, weights, width, sums);
      weights = next;
    }
    return;
  }
  const WinogradShape shape(across.kernel);
  const Index tiles = call.winograd_tiles(window)[0];
  const TileLine line{tiles, across.dilation, panel, off_grid(height * tiles) * panel};
  float* points = scratch.point_sums.reserve(shape.points() * line.plane);
  for (const Product& product : scratch.products) {
    weights = multiply(scratch.staged, product, format.int16, weights, width, zeros.data(), points,
                       scratch.errands);
  }
  for (Index y = 0; y < height; ++y) {
    from_points_by_taps[shape.taps - 2](points + (y * tiles * panel), line, bias, width,
                                        sums + (y * length * panel));
  }
}

/// While a panel is summed, its outputs and addends arrive, and its share of the next window.
inline void list_errands(const ConvolutionCall& call, Index number, const Window& window,
                         Index column, Scratch& scratch) {
  Errands& errands = scratch.errands;
  errands.clear();
  const Convolution& layer = call.layer;
  const Placing output(layer.output_layout, layer.outputs, call.out_size[0] * call.out_size[1]);
  const Window::Span channels{column, std::min(panel, layer.outputs - column)};
  output.ask_for(call.output, window.image, channels, window.out, call.out_size[1], errands);
  for (const float* addend : call.addends) {
    output.ask_for(addend, window.image, channels, window.out, call.out_size[1], errands);
  }
  // Each thread mostly gets its tasks in order.
  const Index panels = divide_up(layer.outputs, panel);
  const Index shares = std::min<Index>(panels, 4);
  const Index share = (column / panel) - (panels - shares);
  if (share >= 0 && (number + 1) * call.column_groups < call.tasks()) {
    Window next = call.window(number + 1);
    for (const int i : {0, 1}) {
      const Index end = std::min(next.in[i].first + next.in[i].size, call.in_size[i]);
      next.in[i].first = std::max<Index>(next.in[i].first, 0);
      next.in[i].size = end - next.in[i].first;
    }
    auto& [first, size] = next.in[next.in[0].size >= shares ? 0 : 1];
    first += size * share / shares;
    size = (size * (share + 1) / shares) - (size * share / shares);
    input_of(call).ask_for(call.input, next.image, {0, call.input_channels}, next.in,
                           call.in_size[1], errands);
  }
  Index tiles = 0;
  for (const Product& product : scratch.products) {
    const Index words = std::ssize(product.runs) * call.format.words / call.format.blocks * panel;
    tiles += divide_up(std::ssize(product.rows), tile_rows) *
             std::clamp<Index>(words / stretch_words, 1, std::ssize(product.runs) + 1);
  }
  errands.spread(tiles);
}

inline void convolve(const ConvolutionCall& call, Index task) {
  Scratch& scratch = thread_scratch();
  const Index number = task / call.column_groups;
  const Window window = call.window(number);
  if (!scratch.holds(call.serial, number)) stage(call, window, scratch);

  const auto [down, across] = window.out;
  // Whole lines of the output follow each other.
  const Index lines = across.size == call.out_size[1] ? down.size : 1;
  const Index first = task % call.column_groups * call.group_columns;
  const Index end = std::min(first + call.group_columns, call.layer.outputs);
  for (Index column = first; column < end; column += panel) {
    list_errands(call, number, window, column, scratch);
    sum_panel(call, window, column, scratch);
    for (Index y = 0; y < down.size; y += lines) {
      finish_pixels(call, scratch.sums.data() + (y * across.size * panel), window.image, column,
                    ((down.first + y) * call.out_size[1]) + across.first, lines * across.size);
    }
  }
}

}  // namespace ortwise::kernels::ORTWISE_ISA
