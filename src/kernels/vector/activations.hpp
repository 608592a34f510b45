#pragma once

#include "kernels/vector/vectors.hpp"

namespace ortwise::kernels::ORTWISE_ISA {

// `larger` and `smaller` give their second operand if either is NaN, so NaN passes through all of
// these. The polynomials are minimax fits, good to about one unit in fp32's last place.

/// A polynomial is a long chain of dependent steps, and a core looks only so far ahead. So several
/// vectors take each step together.
constexpr Index bundled = 4;
using Bundle = std::array<Floats, bundled>;

template <class Function, class... Bundles>
ORTWISE_INLINE Bundle each(Function function, const Bundles&... bundles) {
  return {function(bundles[0]...), function(bundles[1]...), function(bundles[2]...),
          function(bundles[3]...)};
}

template <std::size_t N>
ORTWISE_INLINE Bundle polynomial(const Bundle& x, const std::array<float, N>& from_highest) {
  Bundle y = each([&](Floats) { return splat(from_highest[0]); }, x);
  ORTWISE_UNROLL
  for (std::size_t i = 1; i < N; ++i) {
    y = each([&](Floats a, Floats b) { return multiply_add(a, b, splat(from_highest[i])); }, y, x);
  }
  return y;
}

ORTWISE_INLINE Floats clip(Floats x, float low, float high) {
  return smaller(splat(high), larger(splat(low), x));
}

constexpr float log2_e = std::numbers::log2e_v<float>;

/// For x from -127, where it gives zero, to 128, where it gives infinity.
ORTWISE_INLINE Bundle power_of_two(const Bundle& x) {
  // Adding this rounds x, and leaves its biased exponent in the lowest bits.
  constexpr float rounder = 0x1.8p23F + 127;
  const Bundle rounded = each([=](Floats v) { return v + rounder; }, x);
  const Bundle of_fraction = polynomial(
      each([=](Floats v, Floats whole) { return v - (whole - rounder); }, x, rounded),
      std::array{1.32647423e-3F, 9.67151798e-3F, 5.55073376e-2F, 0.24022242F, 0.693146978F, 1.0F});
  return each([=](Floats whole, Floats v) { return shifted_to_exponent(whole) * v; }, rounded,
              of_fraction);
}

/// x * sigmoid(factor * y)
ORTWISE_INLINE Bundle gate(const Bundle& x, const Bundle& y, float factor) {
  const Bundle odds =
      power_of_two(each([&](Floats v) { return clip(v * (factor * -log2_e), -127, 128); }, y));
  return each([=](Floats v, Floats against) { return v / (1 + against); }, x, odds);
}

ORTWISE_INLINE Bundle hyperbolic_tangent(const Bundle& x) {
  const Bundle square = each([=](Floats v) { return v * v; }, x);
  const Bundle near_zero = polynomial(
      square, std::array{1.72568629e-2F, -5.30528973e-2F, 0.133259866F, -0.333331484F, 1.0F});
  const Bundle elsewhere = gate(each([=](Floats) { return splat(2); }, x), x, 2);
  return each([=](Floats v, Floats near, Floats far) { return v * v < 0.25F ? v * near : far - 1; },
              x, near_zero, elsewhere);
}

ORTWISE_INLINE Bundle gelu(const Bundle& x) {
  // The logarithm of the normal distribution's tail is nearly a parabola. Past 6 the tail is
  // nothing.
  const Bundle tail = power_of_two(
      polynomial(each([=](Floats v) { return magnitude(v); }, x),
                 std::array{2.50333795e-5F, -6.99159783e-4F, 7.8537948e-3F, -5.30703158e-2F,
                            -0.459014054F, -1.15112885F, -0.999999547F}));
  return each(
      [=](Floats v, Floats share) {
        share = from_bits(bits(share) & (bits(magnitude(v)) < bits(splat(6))));
        return v * (bits(v) < 0 ? share : 1 - share);
      },
      x, tail);
}

template <Activation::Kind Kind>
ORTWISE_INLINE Bundle activated(const Bundle& x, float a, float b) {
  const auto ramp = [&](Floats v) { return clip(multiply_add(v, splat(a), splat(b)), 0, 1); };
  const auto cubic = [=](Floats v) { return multiply_add(v * v, v * 0.044715F, v); };
  constexpr float twice_root_of_2_over_pi = 1.59576912F;
  if constexpr (Kind == Activation::clip) return each([&](Floats v) { return clip(v, a, b); }, x);
  if constexpr (Kind == Activation::leaky_relu)
    return each([&](Floats v) { return leaky(v, a); }, x);
  if constexpr (Kind == Activation::hard_sigmoid) return each(ramp, x);
  if constexpr (Kind == Activation::hard_swish)
    return each([&](Floats v) { return v * ramp(v); }, x);
  if constexpr (Kind == Activation::sigmoid)
    return gate(each([=](Floats) { return splat(1); }, x), x, 1);
  if constexpr (Kind == Activation::tanh) return hyperbolic_tangent(x);
  if constexpr (Kind == Activation::swish) return gate(x, x, a);
  if constexpr (Kind == Activation::gelu) return gelu(x);
  if constexpr (Kind == Activation::gelu_tanh)
    return gate(x, each(cubic, x), twice_root_of_2_over_pi);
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

template <Activation::Kind Kind>
[[gnu::flatten]] void finish_as(const Strip strip, std::span<const float* const> addends, float a,
                                float b, float* output) {
  for (Index first = 0; first < strip.vectors; first += bundled) {
    const float* from = strip.from + (first * strip.from_stride);
    const Index place = strip.place + (first * strip.stride);
    const bool whole = first + bundled <= strip.vectors && strip.used >= lanes;
    const auto used = [&](Index i) { return first + i < strip.vectors ? strip.used : 0; };
    const auto read = [&](const float* at, Index stride) -> Bundle {
      if (whole) [[likely]]
        return {load(at), load(at + stride), load(at + (2 * stride)), load(at + (3 * stride))};
      return {load(at, used(0)), load(at + stride, used(1)), load(at + (2 * stride), used(2)),
              load(at + (3 * stride), used(3))};
    };
    Bundle x = read(from, strip.from_stride);
    for (const float* addend : addends) {
      x = each([=](Floats sum, Floats v) { return sum + v; }, x,
               read(addend + place, strip.stride));
    }
    x = activated<Kind>(x, a, b);
    if (whole) [[likely]] {
      ORTWISE_UNROLL
      for (Index i = 0; i < bundled; ++i) store(output + place + (i * strip.stride), x[i]);
    } else {
      ORTWISE_UNROLL
      for (Index i = 0; i < bundled; ++i) store(output + place + (i * strip.stride), x[i], used(i));
    }
  }
}

template <std::size_t... Kinds>
constexpr auto finishers(std::index_sequence<Kinds...> /*all*/) {
  return std::array{finish_as<static_cast<Activation::Kind>(Kinds)>...};
}

inline void finish(const Strip& strip, std::span<const float* const> addends,
                   const Activation& activation, float* output) {
  static constexpr auto by_kind = finishers(std::make_index_sequence<Activation::gelu_tanh + 1>());
  by_kind[activation.kind](strip, addends, activation.a, activation.b, output);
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
