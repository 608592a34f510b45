#pragma once

#include "kernels/vector/prelude.hpp"

namespace ortwise::kernels::ORTWISE_ISA {

constexpr Index panel = tile_vectors * lanes;
/// As many vectors as each has lanes.
using Square = std::array<Floats, lanes>;

ORTWISE_INLINE Floats load(const float* from) {
  Floats x;
  std::memcpy(&x, from, sizeof x);
  return x;
}
ORTWISE_INLINE void store(float* to, Floats x) { std::memcpy(to, &x, sizeof x); }

/// These touch no more than `count` floats. The other lanes read as zero.
ORTWISE_INLINE Floats load(const float* from, Index count) {
  if (count >= lanes) return load(from);
  return count > 0 ? load_first(from, count) : Floats{};
}
ORTWISE_INLINE void store(float* to, Floats x, Index count) {
  if (count >= lanes) {
    store(to, x);
  } else if (count > 0) {
    store_first(to, x, count);
  }
}

ORTWISE_INLINE Ints bits(Floats x) { return reinterpret_cast<Ints>(x); }
ORTWISE_INLINE Floats from_bits(Ints x) { return reinterpret_cast<Floats>(x); }
ORTWISE_INLINE Floats magnitude(Floats x) { return from_bits(bits(x) & 0x7FFFFFFF); }
ORTWISE_INLINE Floats leaky(Floats x, float slope) { return bits(x) < 0 ? x * slope : x; }
ORTWISE_INLINE Floats shifted_to_exponent(Floats x) {
  using Unsigned = std::uint32_t __attribute__((vector_size(sizeof(Floats))));
  return reinterpret_cast<Floats>(reinterpret_cast<Unsigned>(x) << 23);
}

/// The larger of two magnitudes. As integers they order as floats do, with NaN on top.
ORTWISE_INLINE Floats larger_magnitude(Floats a, Floats b) {
  const Ints x = bits(a);
  const Ints y = bits(b);
  return from_bits(x > y ? x : y);
}

/// Whether any of the floats, which are whole vectors, is NaN or reaches `limit` in magnitude.
inline bool reaches(const float* values, Index count, float limit) {
  Floats most{};
  for (Index i = 0; i < count; i += lanes)
    most = larger_magnitude(most, magnitude(load(values + i)));
  return any(bits(most) >= bits(splat(limit)));
}

/// Exchanges a's lanes that have the bit `Distance` with b's that lack it.
template <Index Distance, std::size_t... I>
ORTWISE_INLINE void exchange(Floats& a, Floats& b, std::index_sequence<I...> /*lanes*/) {
  const Floats low = __builtin_shufflevector(a, b, ((I & Distance) ? lanes + I - Distance : I)...);
  b = __builtin_shufflevector(a, b, ((I & Distance) ? lanes + I : I + Distance)...);
  a = low;
}

template <Index Distance = 1>
ORTWISE_INLINE void transpose(Square& square) {
  if constexpr (Distance < lanes) {
    ORTWISE_UNROLL
    for (Index i = 0; i < lanes; ++i) {
      if ((i & Distance) != 0) continue;
      exchange<Distance>(square[i], square[i + Distance], std::make_index_sequence<lanes>());
    }
    transpose<2 * Distance>(square);
  }
}

/// Lane i is the sum, or the largest magnitude, of vector i. Every lane adds in the same order.
template <bool Sum, Index Distance = lanes / 2>
ORTWISE_INLINE Floats reduce_each(Square& square) {
  if constexpr (Distance == 0) {
    return square[0];
  } else {
    ORTWISE_UNROLL
    for (Index i = 0; i < Distance; ++i) {
      Floats a = square[i];
      Floats b = square[i + Distance];
      exchange<Distance>(a, b, std::make_index_sequence<lanes>());
      square[i] = Sum ? a + b : larger_magnitude(a, b);
    }
    return reduce_each<Sum, Distance / 2>(square);
  }
}

template <Index Distance = lanes / 2, class Combine>
ORTWISE_INLINE float across_lanes(Floats x, Combine combine) {
  if constexpr (Distance == 0) {
    return x[0];
  } else {
    Floats other = x;
    exchange<Distance>(x, other, std::make_index_sequence<lanes>());
    return across_lanes<Distance / 2>(combine(x, other), combine);
  }
}

/// to[c][r] = from[r][c]. Each row of `to` is written up to `length`, with zeros after `rows`.
inline void transpose(const float* from, Index from_stride, Index rows, Index columns, float* to,
                      Index to_stride, Index length) {
  for (Index r = 0; r < length; r += lanes) {
    for (Index c = 0; c < columns; c += lanes) {
      Square square;
      const float* corner = from + (r * from_stride) + c;
      if (r + lanes <= rows && c + lanes <= columns) [[likely]] {
        ORTWISE_UNROLL
        for (Index i = 0; i < lanes; ++i) square[i] = load(corner + (i * from_stride));
      } else {
        ORTWISE_UNROLL
        for (Index i = 0; i < lanes; ++i)
          square[i] = load(corner + (i * from_stride), r + i < rows ? columns - c : 0);
      }
      transpose(square);
      ORTWISE_UNROLL
      for (Index i = 0; i < lanes; ++i) {
        if (c + i < columns) store(to + ((c + i) * to_stride) + r, square[i]);
      }
    }
  }
}

}  // namespace ortwise::kernels::ORTWISE_ISA
