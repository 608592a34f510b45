#include "kernels/vector/prelude.hpp"

#ifdef ORTWISE_HAS_KERNELS
#define ORTWISE_ISA avx2
ORTWISE_TARGET("avx2,fma")

namespace ortwise::kernels::avx2 {

constexpr Index lanes = 8;
// Twelve sums, two vectors of weights, a row's value and a product fill the sixteen registers.
constexpr Index tile_vectors = 2;
using Floats = float __attribute__((vector_size(32)));
using Ints = std::int32_t __attribute__((vector_size(32)));

ORTWISE_INLINE __m256i raw(Ints x) { return reinterpret_cast<__m256i>(x); }
ORTWISE_INLINE Floats splat(float x) { return _mm256_set1_ps(x); }
ORTWISE_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm256_fmadd_ps(a, b, c);
}
// It wraps, as VNNI's does. Only a block that is not finite gets there, and its scale is NaN.
ORTWISE_INLINE Ints multiply_add(Ints a, Ints b, Ints c) {
  return reinterpret_cast<Ints>(_mm256_add_epi32(raw(c), _mm256_madd_epi16(raw(a), raw(b))));
}
ORTWISE_INLINE Floats larger(Floats a, Floats b) { return _mm256_max_ps(a, b); }
ORTWISE_INLINE Floats smaller(Floats a, Floats b) { return _mm256_min_ps(a, b); }
ORTWISE_INLINE Floats square_root(Floats x) { return _mm256_sqrt_ps(x); }
ORTWISE_INLINE bool any(Ints mask) { return _mm256_movemask_epi8(raw(mask)) != 0; }

ORTWISE_INLINE void store_int16(float* to, std::array<Floats, 2> x) {
  const __m256i halves = _mm256_packs_epi32(_mm256_cvtps_epi32(x[0]), _mm256_cvtps_epi32(x[1]));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_permute4x64_epi64(halves, 0xD8));
}
ORTWISE_INLINE __m256i first_lanes(Index count) {
  return raw(Ints{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<std::int32_t>(count));
}
ORTWISE_INLINE Floats load_first(const float* from, Index count) {
  return _mm256_maskload_ps(from, first_lanes(count));
}
ORTWISE_INLINE void store_first(float* to, Floats x, Index count) {
  _mm256_maskstore_ps(to, first_lanes(count), x);
}

}  // namespace ortwise::kernels::avx2

#include "kernels/vector/attention.hpp"
#include "kernels/vector/combine.hpp"
#include "kernels/vector/convolution.hpp"
#include "kernels/vector/packing.hpp"
ORTWISE_TARGET_END
#endif

namespace ortwise::kernels {

const Routines* avx2_routines() {
#ifdef ORTWISE_HAS_KERNELS
  using namespace avx2;
  static constexpr Routines routines{"avx2",   lanes,  panel,    pack_panels,
                                     convolve, attend, activate, combine};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return &routines;
#endif
  return nullptr;
}

}  // namespace ortwise::kernels
