#pragma once

#include "kernels/vector/quantise.hpp"
#include "kernels/vector/winograd.hpp"

namespace ortwise::kernels::ORTWISE_ISA {

/// An infinite input gives infinity or NaN by whether its weight is zero, so no other becomes zero.
inline void keep_nonzero(const float* values, const RowFormat& format, float* staged_row) {
  for (Index block = 0; block < format.blocks; ++block) {
    auto* pairs = reinterpret_cast<std::byte*>(staged_row + format.run(block).start);
    for (Index i = 0; i < 2 * format.run(block).steps; ++i) {
      const float value = values[(block * format.block_size) + i];
      std::int16_t rounded = 0;
      std::memcpy(&rounded, pairs + (2 * i), 2);
      if (rounded != 0 || value == 0) continue;
      rounded = value > 0 ? 1 : -1;
      std::memcpy(pairs + (2 * i), &rounded, 2);
    }
  }
}

/// A sum of the kernel's taps, each with its factor.
using Blend = std::vector<std::pair<Index, double>>;

/// In the order in which `list_products` has the runs.
inline std::vector<Blend> blends_of(const Convolution& layer, bool winograd) {
  const auto [down, across] = winograd ? lying_down(layer).axes : layer.axes;
  std::vector<Blend> blends;
  if (winograd) {
    const WinogradShape shape(across.kernel);
    const auto factors = transforms_for(shape.taps).weight;
    blends.resize(shape.points() * down.kernel * shape.groups);
    for (Index p = 0; p < shape.points(); ++p) {
      for (Index tap = 0; tap < down.kernel * across.kernel; ++tap) {
        const Index x = tap % across.kernel;
        blends[(((p * down.kernel) + (tap / across.kernel)) * shape.groups) + (x / shape.taps)]
            .emplace_back(tap, factors[p][x % shape.taps]);
      }
    }
    return blends;
  }
  for (const Phase& rows : phases_of(down, layer.kind)) {
    for (const Phase& columns : phases_of(across, layer.kind)) {
      for (const Phase::Tap& y : rows.taps) {
        for (const Phase::Tap& x : columns.taps)
          blends.push_back({{(y.index * across.kernel) + x.index, 1}});
      }
    }
  }
  return blends;
}

/// Panel after panel, each in the order in which the tile reads it.
inline void pack_panels(const Convolution& layer, const Weights& weights, Arithmetic arithmetic,
                        float* to) {
  const RowFormat format(layer.inputs, arithmetic);
  const std::vector<Blend> blends = blends_of(layer, arithmetic.winograd);
  Scratch scratch;
  float* values = scratch.gathered.reserve(panel * format.padded());
  for (Index column = 0; column < layer.outputs; column += panel) {
    const Index count = std::min(panel, layer.outputs - column);
    const Index width = round_up(count, lanes);
    for (const Blend& blend : blends) {
      for (Index c = 0; c < layer.inputs; ++c) {
        for (Index n = 0; n < count; ++n) {
          const float* taps = weights.data + weights.by_output[column + n] + weights.by_input[c];
          double sum = 0;
          for (const auto& [tap, factor] : blend) sum += factor * taps[weights.by_tap[tap]];
          values[(n * format.padded()) + c] = static_cast<float>(sum * weights.factor);
        }
      }
      const float* rows = staged(values, count, format, scratch);
      for (Index n = 0; format.int16 && n < count; ++n) {
        keep_nonzero(values + (n * format.padded()), format,
                     scratch.quantised.data() + (n * format.stride));
      }
      transpose(rows, format.stride, count, format.words, to, width, width);
      to += format.words * width;
    }
  }
}

}  // namespace ortwise::kernels::ORTWISE_ISA
