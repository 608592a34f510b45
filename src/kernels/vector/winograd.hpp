#pragma once

#include "kernels/vector/vectors.hpp"

namespace ortwise::kernels::ORTWISE_ISA {

// Winograd's algorithm gets four outputs of a kernel of `Taps` from Taps + 3 products instead of
// 4 × Taps. It evaluates inputs and weights as polynomials at a few points, the last of them
// infinity, multiplies point by point, and interpolates. The sums over channels, and over the
// kernel's other axis, happen in between, so the tile does them as it does any others.

/// The points that amplify rounding errors least: by 1.7, 2.2, 3.0 and 4.4.
constexpr std::array<std::array<double, 7>, 4> winograd_points{{
    {0.375, -0.375, 1.25, -1.25},
    {0, 0.625, -0.625, 1.5, -1.5},
    {0.25, -0.25, 0.875, -0.875, 1.75, -1.75},
    {0, 0.5, -0.5, 1, -1, 2, -2},
}};

/// Each has a row for each point.
struct Transforms {
  std::array<std::array<float, 8>, 8> input{};
  std::array<std::array<double, 5>, 8> weight{};
  std::array<std::array<float, winograd_outputs>, 8> output{};
};

constexpr Transforms transforms_for(Index taps) {
  const auto& at = winograd_points[taps - 2];
  const Index infinity = taps + winograd_outputs - 2;
  Transforms made;
  for (Index p = 0; p <= infinity; ++p) {
    // The polynomial that is zero at all other finite points, and its value at this one.
    std::array<double, 8> others{1};
    double here = 1;
    for (Index q = 0; q < infinity; ++q) {
      if (q == p) continue;
      for (Index i = 7; i >= 0; --i) others[i] = (i > 0 ? others[i - 1] : 0) - (at[q] * others[i]);
      if (p < infinity) here *= at[p] - at[q];
    }
    for (Index i = 0; i < 8; ++i) made.input[p][i] = static_cast<float>(others[i]);
    double power = 1;
    for (Index i = 0; p < infinity && i < 5; power *= at[p], ++i) {
      made.weight[p][i] = power / here;
      if (i < winograd_outputs) made.output[p][i] = static_cast<float>(power);
    }
  }
  made.weight[infinity][taps - 1] = 1;
  made.output[infinity][winograd_outputs - 1] = 1;
  return made;
}

template <Index Taps>
constexpr Transforms transforms = transforms_for(Taps);

/// Tiles lie side by side in a line of pixels. With a dilation, that many are interleaved.
struct TileLine {
  Index tiles;
  Index dilation;
  /// In floats: of a pixel, and from one point's plane to the next.
  Index size;
  Index plane;
};

/// True if a pixel is NaN, or reaches `limit` in magnitude.
template <Index Taps>
bool to_points(const float* pixels, const TileLine line, float limit, float* points) {
  Floats most{};
  constexpr Index count = Taps + winograd_outputs - 1;
  const Index apart = line.dilation * line.size;
  // The interleaved tiles' pixels are adjacent, so all their channels make one stretch.
  for (Index tile = 0; tile < line.tiles; tile += line.dilation) {
    for (Index c = 0; c < apart; c += lanes) {
      std::array<Floats, count> x;
      ORTWISE_UNROLL
      for (Index i = 0; i < count; ++i) x[i] = load(pixels + (i * apart) + c);
      // The others are the next tile's first.
      ORTWISE_UNROLL
      for (Index i = 0; i < winograd_outputs; ++i) most = larger_magnitude(most, magnitude(x[i]));
      ORTWISE_UNROLL
      for (Index p = 0; p < count; ++p) {
        // The polynomial's leading coefficient is 1.
        const Index degree = p == count - 1 ? count - 1 : count - 2;
        Floats sum = x[degree];
        ORTWISE_UNROLL
        for (Index i = 0; i < degree; ++i) {
          const float factor = transforms<Taps>.input[p][i];
          if (factor != 0) sum = multiply_add(x[i], splat(factor), sum);
        }
        store(points + (p * line.plane) + c, sum);
      }
    }
    pixels += winograd_outputs * apart;
    points += apart;
  }
  return reaches(pixels, (Taps - 1) * apart, limit) || any(bits(most) >= bits(splat(limit)));
}

/// `line.size` is a panel's. Whole tiles are written, so up to four dilations past a line's end.
template <Index Taps>
void from_points(const float* points, const TileLine line, const float* bias, Index width,
                 float* pixels) {
  constexpr Index count = Taps + winograd_outputs - 1;
  const Index apart = line.dilation * panel;
  for (Index tile = 0; tile < line.tiles; tile += line.dilation) {
    for (Index c = 0; c < apart; c += lanes) {
      if (c % panel >= width) continue;
      std::array<Floats, count> x;
      ORTWISE_UNROLL
      for (Index p = 0; p < count; ++p) x[p] = load(points + (p * line.plane) + c);
      ORTWISE_UNROLL
      for (Index i = 0; i < winograd_outputs; ++i) {
        Floats sum = load(bias + (c % panel));
        ORTWISE_UNROLL
        for (Index p = 0; p < count; ++p) {
          const float factor = transforms<Taps>.output[p][i];
          if (factor != 0) sum = multiply_add(x[p], splat(factor), sum);
        }
        store(pixels + (i * apart) + c, sum);
      }
    }
    pixels += winograd_outputs * apart;
    points += apart;
  }
}

/// By taps, from 2.
constexpr std::array to_points_by_taps{to_points<2>, to_points<3>, to_points<4>, to_points<5>};
constexpr std::array from_points_by_taps{from_points<2>, from_points<3>, from_points<4>,
                                         from_points<5>};

}  // namespace ortwise::kernels::ORTWISE_ISA
