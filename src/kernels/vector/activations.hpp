#pragma once

#include "kernels/vector/vectors.hpp"

namespace ortwise::kernels::ORTWISE_ISA {

// `larger` and `smaller` give their second operand if either is NaN, so NaN passes through all of
// these. The polynomials are minimax fits, good to about one unit in fp32's last place.

template <std::size_t N>
ORTWISE_INLINE Floats polynomial(Floats x, const std::array<float, N>& from_highest) {
  Floats y = splat(from_highest[0]);
  ORTWISE_UNROLL
  for (std::size_t i = 1; i < N; ++i) y = multiply_add(y, x, splat(from_highest[i]));
  return y;
}

ORTWISE_INLINE Floats clip(Floats x, float low, float high) {
  return smaller(splat(high), larger(splat(low), x));
}

constexpr float log2_e = 1.44269504F;

/// For x from -127, where it gives zero, to 128, where it gives infinity.
ORTWISE_INLINE Floats power_of_two(Floats x) {
  // Adding this rounds x, and leaves its biased exponent in the lowest bits.
  const Floats rounder = splat(0x1.8p23F + 127);
  const Floats rounded = x + rounder;
  const Floats fraction = x - (rounded - rounder);
  return from_bits(bits(rounded) << 23) *
         polynomial(fraction, std::array{1.32647423e-3F, 9.67151798e-3F, 5.55073376e-2F,
                                         0.24022242F, 0.693146978F, 1.0F});
}

/// x * sigmoid(y)
ORTWISE_INLINE Floats gate(Floats x, Floats y) {
  return x / (1 + power_of_two(clip(y * -log2_e, -127, 128)));
}

ORTWISE_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats square = x * x;
  const Floats near_zero = x * polynomial(square, std::array{1.72568629e-2F, -5.30528973e-2F,
                                                             0.133259866F, -0.333331484F, 1.0F});
  return square < 0.25F ? near_zero : gate(splat(2), x + x) - 1;
}

ORTWISE_INLINE Floats gelu(Floats x) {
  // The logarithm of the normal distribution's tail is nearly a parabola. Past 6 the tail is
  // nothing.
  const Floats size = magnitude(x);
  const Floats logarithm =
      polynomial(size, std::array{2.50333795e-5F, -6.99159783e-4F, 7.8537948e-3F, -5.30703158e-2F,
                                  -0.459014054F, -1.15112885F, -0.999999547F});
  const Floats tail = from_bits(bits(power_of_two(logarithm)) & (size < 6));
  return x * (bits(x) < 0 ? tail : 1 - tail);
}

template <Activation::Kind Kind>
ORTWISE_INLINE Floats activated(Floats x, float a, float b) {
  constexpr float twice_root_of_2_over_pi = 1.59576912F;
  switch (Kind) {
    case Activation::none: break;
    case Activation::clip: return clip(x, a, b);
    case Activation::leaky_relu: return bits(x) < 0 ? x * a : x;
    case Activation::hard_sigmoid: return clip(multiply_add(x, splat(a), splat(b)), 0, 1);
    case Activation::hard_swish: return x * clip(multiply_add(x, splat(a), splat(b)), 0, 1);
    case Activation::sigmoid: return gate(splat(1), x);
    case Activation::tanh: return hyperbolic_tangent(x);
    case Activation::swish: return gate(x, x * a);
    case Activation::gelu: return gelu(x);
    case Activation::gelu_tanh:
      return gate(x, x * polynomial(x * x, std::array{0.044715F * twice_root_of_2_over_pi,
                                                      twice_root_of_2_over_pi}));
  }
  return x;
}

/// Vectors that lie at equal distances in several tensors.
struct Strip {
  const float* from;
  Index from_stride;
  /// In the output and in each addend.
  Index place;
  Index stride;
  Index vectors;
  /// The lanes of each that count.
  Index used;
};

template <Activation::Kind Kind = Activation::gelu_tanh>
inline void finish(const Strip strip, std::span<const float* const> addends,
                   const Activation activation, float* output) {
  if (activation.kind != Kind) {
    if constexpr (Kind != Activation::none) {
      finish<static_cast<Activation::Kind>(Kind - 1)>(strip, addends, activation, output);
    }
    return;
  }
  for (Index i = 0; i < strip.vectors; ++i) {
    const Index place = strip.place + (i * strip.stride);
    Floats x = load(strip.from + (i * strip.from_stride), strip.used);
    for (const float* addend : addends) x += load(addend + place, strip.used);
    store(output + place, activated<Kind>(x, activation.a, activation.b), strip.used);
  }
}

/// output[place + i] = activation(from[i] + each addend[place + i])
inline void finish(const float* from, Index count, Index place,
                   std::span<const float* const> addends, const Activation& activation,
                   float* output) {
  const Index whole = count / lanes * lanes;
  finish({from, lanes, place, lanes, count / lanes, lanes}, addends, activation, output);
  if (whole == count) return;
  finish({from + whole, 0, place + whole, 0, 1, count - whole}, addends, activation, output);
}

inline void activate(const Activation& activation, std::span<float> values) {
  finish(values.data(), std::ssize(values), 0, {}, activation, values.data());
}

}  // namespace ortwise::kernels::ORTWISE_ISA
