#pragma once

#include "kernels/vector/activations.hpp"
#include "kernels/vector/quantise.hpp"
#include "kernels/vector/tile.hpp"
#include "kernels/vector/winograd.hpp"

namespace ortwise::kernels::ORTWISE_ISA {

// A task copies a window of the input into rows of channels, one for each pixel, and stages them.
// Each tap of the kernel is then the same rows at another offset, so nothing is copied per tap.
// Panel by panel, it multiplies into a buffer of sums, and finishes those into the output.

/// A tensor's channels for each pixel lie together in groups of `block`.
struct Placing {
  Placing(Layout layout, Index channel_count, Index pixel_count)
      : block(layout == channels_last ? channel_count : layout),
        channels(channel_count),
        pixels(pixel_count) {}

  [[nodiscard]] Index at(Index image, Index channel, Index pixel) const {
    const Index within = channel % block;
    return (((image * channels) + channel - within) * pixels) + (pixel * block) + within;
  }

  Index block;
  Index channels;
  Index pixels;
};

/// Copies adjacent pixels into rows.
inline void gather_pixels(const ConvolutionCall& call, Index image, Index first, Index count,
                          float* to) {
  const Placing input(call.layer.input_layout, call.input_channels,
                      call.in_size[0] * call.in_size[1]);
  const Index padded = call.format.padded();
  const float* from = call.input + input.at(image, 0, first);
  if (input.block == 1) {
    transpose(from, input.pixels, input.channels, count, to, padded, padded);
  } else {
    // A few pixels at a time, so that their rows stay in the L1 cache until they are whole.
    constexpr Index together = 16;
    for (Index done = 0; done < count; done += together) {
      const Index end = std::min(count, done + together);
      for (Index c = 0, within = 0, offset = 0; c < padded; c += lanes, within += lanes) {
        if (within == input.block) offset += std::exchange(within, 0) * input.pixels;
        for (Index i = done; i < end; ++i) {
          store(to + (i * padded) + c,
                load(from + offset + (i * input.block) + within, input.channels - c));
        }
      }
    }
  }
  if (call.layer.input_slope != 1) {
    activate({Activation::leaky_relu, call.layer.input_slope}, std::span(to, count * padded));
  }
}

/// The window's inputs as rows, with zeros where it leaves the image.
inline const float* gather(const ConvolutionCall& call, const Window& window, Buffer& buffer) {
  const Index padded = call.format.padded();
  const auto [down, across] = window.in;
  if (call.layer.kind == Convolution::product && call.layer.input_layout == channels_last &&
      call.input_channels == padded && call.layer.input_slope == 1) {
    return call.input + (((window.image * call.in_size[1]) + across.first) * padded);
  }
  float* to = buffer.reserve(down.size * across.size * padded);
  for (Index y = down.first; y < down.first + down.size; ++y, to += across.size * padded) {
    const Index first = std::max<Index>(0, across.first);
    const Index count = std::min(across.first + across.size, call.in_size[1]) - first;
    if (y < 0 || y >= call.in_size[0] || count <= 0) {
      std::fill_n(to, across.size * padded, 0.0F);
      continue;
    }
    float* inside = std::fill_n(to, (first - across.first) * padded, 0.0F);
    gather_pixels(call, window.image, (y * call.in_size[1]) + first, count, inside);
    std::fill(inside + (count * padded), to + (across.size * padded), 0.0F);
  }
  return buffer.data();
}

inline void stage(const ConvolutionCall& call, const Window& window, Scratch& scratch) {
  const Index padded = call.format.padded();
  const Index lines = window.in[0].size;
  Index rows = lines * window.in[1].size;
  scratch.floats = gather(call, window, scratch.gathered);
  if (call.arithmetic.winograd) {
    // A value's rounding errors reach all outputs of its tile, even those that it has no part in.
    if (reaches(scratch.floats, rows * padded, 0x1p16F)) call.unfit[window.image] = true;
    const WinogradShape shape(call.layer.axes[1].kernel);
    const Index tiles = call.winograd_tiles(window)[1];
    const TileLine line{tiles, call.layer.axes[1].dilation, padded, lines * tiles * padded};
    rows = shape.points() * lines * tiles;
    float* points = scratch.transformed.reserve(rows * padded);
    for (Index y = 0; y < lines; ++y) {
      to_points_by_taps[shape.taps - 2](scratch.floats + (y * window.in[1].size * padded), line,
                                        points + (y * tiles * padded));
    }
    scratch.floats = points;
  }
  scratch.all_finite = true;
  scratch.staged = staged(scratch.floats, rows, call.format, scratch);
  call.list_products(window, call.format.stride, panel, scratch.products);
}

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
      const float* next =
          multiply(scratch.staged, product, format.int16, weights, width, bias, sums);
      if (!scratch.all_finite) restore_infinities(scratch, product, format, weights, width, sums);
      weights = next;
    }
    return;
  }
  const WinogradShape shape(across.kernel);
  const Index tiles = call.winograd_tiles(window)[0];
  const TileLine line{tiles, across.dilation, panel, height * tiles * panel};
  float* points = scratch.point_sums.reserve(shape.points() * line.plane);
  for (const Product& product : scratch.products) {
    weights = multiply(scratch.staged, product, format.int16, weights, width, zeros.data(), points);
  }
  for (Index y = 0; y < height; ++y) {
    from_points_by_taps[shape.taps - 2](points + (y * tiles * panel), line, bias, width,
                                        sums + (y * length * panel));
  }
}

inline void convolve(const ConvolutionCall& call, Index task) {
  Scratch& scratch = thread_scratch();
  const Window window = call.window(task / call.column_groups);
  if (!scratch.holds(call.serial, task / call.column_groups)) stage(call, window, scratch);

  const auto [down, across] = window.out;
  // Whole lines of the output follow each other.
  const Index lines = across.size == call.out_size[1] ? down.size : 1;
  const Index first = task % call.column_groups * call.group_columns;
  const Index end = std::min(first + call.group_columns, call.layer.outputs);
  for (Index column = first; column < end; column += panel) {
    sum_panel(call, window, column, scratch);
    for (Index y = 0; y < down.size; y += lines) {
      finish_pixels(call, scratch.sums.data() + (y * across.size * panel), window.image, column,
                    ((down.first + y) * call.out_size[1]) + across.first, lines * across.size);
    }
  }
}

}  // namespace ortwise::kernels::ORTWISE_ISA
