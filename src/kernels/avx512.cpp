#include "kernels/vector/prelude.hpp"

#ifdef ORTWISE_HAS_KERNELS
#define ORTWISE_ISA avx512
ORTWISE_TARGET("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")

namespace ortwise::kernels::avx512 {

constexpr Index lanes = 16;
// Twenty-four sums, four vectors of weights and a row's value leave three registers free.
constexpr Index tile_vectors = 4;
using Floats = float __attribute__((vector_size(64)));
using Ints = std::int32_t __attribute__((vector_size(64)));

// GCC 12 warns of the undefined operand in the unmasked forms (bug 105593). The code is the same.
constexpr __mmask16 all = 0xFFFF;

ORTWISE_INLINE __m512i raw(Ints x) { return reinterpret_cast<__m512i>(x); }
ORTWISE_INLINE Floats splat(float x) { return _mm512_set1_ps(x); }
ORTWISE_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm512_fmadd_ps(a, b, c);
}
ORTWISE_INLINE Ints multiply_add(Ints a, Ints b, Ints c) {
  return reinterpret_cast<Ints>(_mm512_dpwssd_epi32(raw(c), raw(a), raw(b)));
}
ORTWISE_INLINE Floats larger(Floats a, Floats b) { return _mm512_maskz_max_ps(all, a, b); }
ORTWISE_INLINE Floats smaller(Floats a, Floats b) { return _mm512_maskz_min_ps(all, a, b); }
ORTWISE_INLINE Floats square_root(Floats x) { return _mm512_maskz_sqrt_ps(all, x); }
ORTWISE_INLINE bool any(Ints mask) { return _mm512_movepi32_mask(raw(mask)) != 0; }

ORTWISE_INLINE void store_int16(float* to, std::array<Floats, 1> x) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm512_maskz_cvtsepi32_epi16(all, _mm512_maskz_cvtps_epi32(all, x[0])));
}
ORTWISE_INLINE __mmask16 first_lanes(Index count) {
  return static_cast<__mmask16>((1U << count) - 1);
}
ORTWISE_INLINE Floats load_first(const float* from, Index count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
ORTWISE_INLINE void store_first(float* to, Floats x, Index count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), x);
}

}  // namespace ortwise::kernels::avx512

#include "kernels/vector/attention.hpp"
#include "kernels/vector/combine.hpp"
#include "kernels/vector/convolution.hpp"
#include "kernels/vector/packing.hpp"
ORTWISE_TARGET_END
#endif

namespace ortwise::kernels {

const Routines* avx512_routines() {
#ifdef ORTWISE_HAS_KERNELS
  using namespace avx512;
  static constexpr Routines routines{"avx512-vnni", lanes,  panel,    pack_panels,
                                     convolve,      attend, activate, combine};
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    return &routines;
#endif
  return nullptr;
}

Layout runtime_block() {
#ifdef ORTWISE_HAS_KERNELS
  if (__builtin_cpu_supports("avx512f")) return 16;
#endif
  return 8;
}

}  // namespace ortwise::kernels
