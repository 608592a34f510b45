#pragma once

#include "kernels/vector/quantise.hpp"
#include "kernels/vector/winograd.hpp"

// From a window of a convolution's input, in any layout, to the rows that the tile reads.
namespace ortwise::kernels::ORTWISE_ISA {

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

  /// Adds a rectangle of some channels, in an image of that width, to the errands.
  void ask_for(const float* tensor, Index image, Window::Span wanted,
               std::array<Window::Span, 2> area, Index width, Errands& errands) const {
    if (area[1].size == width) area = {{{0, 1}, {area[0].first * width, area[0].size * width}}};
    const Index within = std::min(block, wanted.size);
    for (Index y = area[0].first; y < area[0].first + area[0].size; ++y) {
      const float* first = tensor + at(image, wanted.first, (y * width) + area[1].first);
      if (within < block) {
        errands.add(first, within, block, area[1].size);
      } else {
        errands.add(first, area[1].size * block, pixels * block, divide_up(wanted.size, block));
      }
    }
  }

  Index block;
  Index channels;
  Index pixels;
};

inline Placing input_of(const ConvolutionCall& call) {
  return {call.layer.input_layout, call.input_channels, call.in_size[0] * call.in_size[1]};
}

/// Copies adjacent pixels into rows.
inline void gather_pixels(const ConvolutionCall& call, Index image, Index first, Index count,
                          float* to) {
  const Placing input = input_of(call);
  const Index padded = call.format.padded();
  const float slope = call.layer.input_slope;
  const float* from = call.input + input.at(image, 0, first);
  if (input.block == 1) {
    transpose(from, input.pixels, input.channels, count, to, padded, padded);
    for (Index i = 0; slope != 1 && i < count * padded; i += lanes)
      store(to + i, leaky(load(to + i), slope));
    return;
  }
  // A few pixels at a time, so that their rows stay in the L1 cache until they are whole.
  constexpr Index together = 8;
  for (Index done = 0; done < count; done += together) {
    const Index size = std::min(together, count - done);
    for (Index c = 0, within = 0, offset = 0; c < padded; c += lanes, within += lanes) {
      if (within == input.block) offset += std::exchange(within, 0) * input.pixels;
      const float* pixel = from + offset + (done * input.block) + within;
      float* row = to + (done * padded) + c;
      if (size == together && c + lanes <= input.channels) [[likely]] {
        ORTWISE_UNROLL
        for (Index i = 0; i < together; ++i)
          store(row + (i * padded), leaky(load(pixel + (i * input.block)), slope));
        continue;
      }
      for (Index i = 0; i < size; ++i) {
        store(row + (i * padded),
              leaky(load(pixel + (i * input.block), input.channels - c), slope));
      }
    }
  }
}

/// Some of the window's pixels, counted line by line, as rows. Outside the image they are zeros.
inline const float* gather(const ConvolutionCall& call, const Window& window, Window::Span pixels,
                           Buffer& buffer) {
  const Index padded = call.format.padded();
  const auto [down, across] = window.in;
  if (call.layer.kind == Convolution::product && call.layer.input_layout == channels_last &&
      call.input_channels == padded && call.layer.input_slope == 1) {
    return call.input + (((window.image * call.in_size[1]) + across.first + pixels.first) * padded);
  }
  float* to = buffer.reserve(pixels.size * padded);
  Index y = down.first + (pixels.first / across.size);
  for (Index x = pixels.first % across.size; pixels.size > 0; x = 0, ++y) {
    const Index size = std::min(pixels.size, across.size - x);
    const Index before = std::clamp<Index>(-(across.first + x), 0, size);
    const Index first = across.first + x + before;
    const bool inside = y >= 0 && y < call.in_size[0];
    const Index count = inside ? std::clamp<Index>(call.in_size[1] - first, 0, size - before) : 0;
    to = std::fill_n(to, before * padded, 0.0F);
    if (count > 0) gather_pixels(call, window.image, (y * call.in_size[1]) + first, count, to);
    to = std::fill_n(to + (count * padded), (size - before - count) * padded, 0.0F);
    pixels.size -= size;
  }
  return buffer.data();
}

inline void stage_points(const ConvolutionCall& call, const Window& window, Scratch& scratch) {
  const Index padded = call.format.padded();
  const auto [lines, length] = std::array{window.in[0].size, window.in[1].size};
  const WinogradShape shape(call.layer.axes[1].kernel);
  const Index tiles = call.winograd_tiles(window)[1];
  const TileLine line{tiles, call.layer.axes[1].dilation, padded, off_grid(lines * tiles) * padded};
  float* points = scratch.transformed.reserve(shape.points() * line.plane);
  for (Index y = 0; y < lines; ++y) {
    const float* pixels = gather(call, window, {y * length, length}, scratch.gathered);
    // A value's rounding errors reach all outputs of its tile, even those that it has no part in.
    if (to_points_by_taps[shape.taps - 2](pixels, line, 0x1p16F, points + (y * tiles * padded))) {
      call.unfit[window.image] = true;
    }
  }
  scratch.staged = points;
  if (!call.format.int16) return;
  const Index plane = off_grid(lines * tiles) * call.format.stride;
  float* words = scratch.quantised.reserve(shape.points() * plane);
  for (Index p = 0; p < shape.points(); ++p)
    quantise(points + (p * line.plane), lines * tiles, call.format, words + (p * plane));
  scratch.staged = words;
}

inline void stage(const ConvolutionCall& call, const Window& window, Scratch& scratch) {
  const std::array listed{static_cast<Index>(call.serial), window.out[0].size, window.out[1].size};
  if (std::exchange(scratch.listed_for, listed) != listed ||
      call.layer.kind == Convolution::transposed) {
    call.list_products(window, call.format.stride, panel, scratch.products);
  }
  scratch.all_finite = true;
  const Index pixels = window.in[0].size * window.in[1].size;
  if (call.arithmetic.winograd) {
    stage_points(call, window, scratch);
  } else if (!call.format.int16) {
    scratch.staged = gather(call, window, {0, pixels}, scratch.gathered);
  } else {
    // A few at a time, so that the floats never leave the L1 cache.
    const Index together = round_up(divide_up(3072, call.format.padded()), lanes);
    float* words = scratch.quantised.reserve(pixels * call.format.stride);
    for (Index first = 0; first < pixels; first += together) {
      const Index count = std::min(together, pixels - first);
      scratch.all_finite &= quantise(gather(call, window, {first, count}, scratch.gathered), count,
                                     call.format, words + (first * call.format.stride));
    }
    scratch.staged = words;
    if (!scratch.all_finite) scratch.floats = gather(call, window, {0, pixels}, scratch.gathered);
  }
}

}  // namespace ortwise::kernels::ORTWISE_ISA
