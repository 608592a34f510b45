#pragma once

#include "kernels/vector/vectors.hpp"

namespace ortwise::kernels::ORTWISE_ISA {

// Each block is scaled to a length of at most 46,000, and to values of at most 32,767. Rounding
// adds at most 23 to the length of 512 values. By Cauchy and Schwarz, no sum of products of two
// blocks, whole or partial, then passes 46,023² < 2³¹. So int32 cannot overflow, whatever comes in.
constexpr float longest_block = 46000;
constexpr float largest_value = 32767;

/// Up to a vector's worth of rows, whose scales are worked out together, one in each lane.
struct Blocks {
  const float* from;
  Index from_stride;
  Index rows;
  /// A multiple of 16.
  Index size;
};

/// Gives each block's largest magnitude and its sum of squares, after multiplying it by its lift.
template <bool Lifted>
ORTWISE_INLINE std::array<Floats, 2> measure(const Blocks& blocks, Floats lift) {
  Square most;
  Square squares;
  // Four rows at a time hide the latency of the sums, and fit any set of registers.
  constexpr Index together = 4;
  ORTWISE_UNROLL
  for (Index first = 0; first < lanes; first += together) {
    std::array<const float*, together> row{};
    std::array<Floats, together> row_most{};
    std::array<Floats, together> row_squares{};
    ORTWISE_UNROLL
    for (Index r = 0; r < together; ++r) {
      row[r] = blocks.from + (std::min(first + r, blocks.rows - 1) * blocks.from_stride);
    }
    for (Index i = 0; first < blocks.rows && i < blocks.size; i += lanes) {
      ORTWISE_UNROLL
      for (Index r = 0; r < together; ++r) {
        const Floats x = magnitude(Lifted ? load(row[r] + i) * lift[first + r] : load(row[r] + i));
        row_most[r] = larger_magnitude(row_most[r], x);
        row_squares[r] = multiply_add(x, x, row_squares[r]);
      }
    }
    ORTWISE_UNROLL
    for (Index r = 0; r < together; ++r) {
      most[first + r] = row_most[r];
      squares[first + r] = row_squares[r];
    }
  }
  return {reduce_each<false>(most), reduce_each<true>(squares)};
}

/// A value becomes the integer nearest to value * lift * inverse, and stands for that times scale.
/// The scale of a block that is not finite is NaN, and so is every sum that it enters.
struct Scales {
  Floats scale;
  Floats inverse;
  Floats lift;
  bool lifted;
};

template <bool Lifted = false>
inline Scales scales_of(const Blocks blocks, Floats lift = splat(1)) {
  const auto [most, squares] = measure<Lifted>(blocks, lift);
  Floats scale = larger(square_root(squares) * (1 / longest_block), most * (1 / largest_value));
  if constexpr (Lifted) {
    // A denormal scale has few digits, so it is rounded up.
    scale = most > 0 ? (scale / lift) + std::numeric_limits<float>::denorm_min() : scale;
  } else {
    // Such values have squares that fp32 cannot hold, until a power of two brings them near 1.
    const Ints tiny = (most < 0x1p-40F) & (most > 0);
    const Ints huge = most > 0x1p40F;
    if (any(tiny | huge))
      return scales_of<true>(blocks, tiny ? splat(0x1p94F) : (huge ? splat(0x1p-80F) : lift));
  }
  const Ints finite = most <= std::numeric_limits<float>::max();
  return {finite ? scale : splat(std::numeric_limits<float>::quiet_NaN()),
          scale > 0 ? 1 / (scale * lift) : Floats{}, lift, Lifted};
}

template <bool Lifted>
ORTWISE_INLINE void round_to_int16(const Blocks blocks, const Scales& scales, float* to,
                                   Index to_stride, Index steps) {
  for (Index r = 0; r < blocks.rows; ++r, to += to_stride) {
    const float* row = blocks.from + (r * blocks.from_stride);
    const Floats lift = splat(Lifted ? scales.lift[r] : 1);
    const Floats inverse = splat(scales.inverse[r]);
    for (Index i = 0; i < blocks.size / 2; i += 8) {
      std::array<Floats, 16 / lanes> x;
      ORTWISE_UNROLL
      for (Index v = 0; v < 16 / lanes; ++v)
        x[v] = load(row + (2 * i) + (v * lanes)) * lift * inverse;
      store_int16(to + i, x);
    }
    to[steps] = scales.scale[r];
  }
}

/// From rows of `format.padded()` floats to staged ones. False if a value is not finite.
inline bool quantise(const float* from, Index rows, const RowFormat& format, float* to) {
  const Index padded = format.padded();
  // A scale takes long to come out, so short rows have several on their way at once.
  std::array<Scales, 4> scales;
  const Index together = lanes * std::clamp<Index>(4096 / lanes / padded, 1, std::ssize(scales));
  Floats worst{};
  for (Index first = 0; first < rows; first += together) {
    const Index end = std::min(rows, first + together);
    for (Index block = 0; block < format.blocks; ++block) {
      const Run run = format.run(block);
      const auto blocks = [&](Index r) {
        return Blocks{from + (r * padded) + (block * format.block_size), padded,
                      std::min(lanes, end - r), round_up(2 * run.steps, 16)};
      };
      for (Index r = first; r < end; r += lanes) scales[(r - first) / lanes] = scales_of(blocks(r));
      for (Index r = first; r < end; r += lanes) {
        const Scales& ours = scales[(r - first) / lanes];
        float* words = to + (r * format.stride) + run.start;
        ours.lifted ? round_to_int16<true>(blocks(r), ours, words, format.stride, run.steps)
                    : round_to_int16<false>(blocks(r), ours, words, format.stride, run.steps);
        worst = larger_magnitude(worst, ours.scale);
      }
    }
  }
  return !any(bits(worst) > bits(splat(std::numeric_limits<float>::max())));
}

/// The rows as the tile reads them: in fp32 they stay where they are.
inline const float* staged(const float* from, Index rows, const RowFormat& format,
                           Scratch& scratch) {
  if (!format.int16) return from;
  float* to = scratch.quantised.reserve(rows * format.stride);
  quantise(from, rows, format, to);
  return to;
}

}  // namespace ortwise::kernels::ORTWISE_ISA
