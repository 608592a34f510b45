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
  /// A whole number of vectors.
  Index size;
};

/// Gives each block's largest magnitude and its sum of squares, after multiplying it by its lift.
template <bool Lifted>
ORTWISE_INLINE std::array<Floats, 2> measure(const Blocks& blocks, Floats lift) {
  Square most{};
  Square squares{};
  // Four rows at a time hide the latency of the sums, and fit any set of registers.
  constexpr Index together = 4;
  for (Index first = 0; first < blocks.rows; first += together) {
    std::array<const float*, together> row{};
    std::array<Floats, together> row_most{};
    std::array<Floats, together> row_squares{};
    ORTWISE_UNROLL
    for (Index r = 0; r < together; ++r) {
      row[r] = blocks.from + (std::min(first + r, blocks.rows - 1) * blocks.from_stride);
    }
    for (Index i = 0; i < blocks.size; i += lanes) {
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

/// False if a block is not finite. Its scale is then NaN, and so is every sum that it enters.
template <bool Lifted = false>
inline bool quantise(const Blocks blocks, float* to, Index to_stride, Index steps,
                     Floats lift = splat(1)) {
  const auto [most, squares] = measure<Lifted>(blocks, lift);
  if constexpr (!Lifted) {
    // Such values have squares that fp32 cannot hold, until a power of two brings them near 1.
    const Ints tiny = (most < 0x1p-40F) & (most > 0);
    const Ints huge = most > 0x1p40F;
    if (any(tiny | huge)) {
      return quantise<true>(blocks, to, to_stride, steps,
                            tiny ? splat(0x1p94F) : (huge ? splat(0x1p-80F) : lift));
    }
  }
  Floats scale = larger(square_root(squares) * (1 / longest_block), most * (1 / largest_value));
  // A denormal scale has few digits, so it is rounded up.
  if constexpr (Lifted)
    scale = most > 0 ? (scale / lift) + std::numeric_limits<float>::denorm_min() : scale;
  const Ints finite = most <= std::numeric_limits<float>::max();
  const Floats inverse = scale > 0 ? 1 / (scale * lift) : Floats{};
  scale = finite ? scale : splat(std::numeric_limits<float>::quiet_NaN());
  for (Index r = 0; r < blocks.rows; ++r) {
    const float* row = blocks.from + (r * blocks.from_stride);
    const Floats factor = splat(inverse[r]);
    for (Index i = 0; i < blocks.size; i += lanes) {
      store_int16(to + (r * to_stride) + (i / 2),
                  (Lifted ? load(row + i) * lift[r] : load(row + i)) * factor);
    }
    to[(r * to_stride) + steps] = scale[r];
  }
  return !any(~finite);
}

/// From rows of `format.padded()` floats to staged ones. False if a value is not finite.
inline bool quantise(const float* from, Index rows, const RowFormat& format, float* to) {
  bool finite = true;
  const Index padded = format.padded();
  for (Index r = 0; r < rows; r += lanes) {
    for (Index block = 0; block < format.blocks; ++block) {
      const Run run = format.run(block);
      finite &= quantise(Blocks{from + (r * padded) + (block * format.block_size), padded,
                                std::min(lanes, rows - r), round_up(2 * run.steps, lanes)},
                         to + (r * format.stride) + run.start, format.stride, run.steps);
    }
  }
  return finite;
}

/// The rows as the tile reads them: in fp32 they stay where they are.
inline const float* staged(const float* from, Index rows, const RowFormat& format,
                           Scratch& scratch) {
  if (!format.int16) return from;
  float* to = scratch.quantised.reserve(rows * format.stride);
  scratch.all_finite &= quantise(from, rows, format, to);
  return to;
}

}  // namespace ortwise::kernels::ORTWISE_ISA
