#pragma once

// The files in this folder are compiled once for each instruction set, by avx2.cpp and avx512.cpp.
// They use the compiler's vector types, and only the few intrinsics that those two files wrap.
//
// Everything else that they need is included here, before the instruction set is switched on.
// Otherwise the linker could pick a copy of some inline function that an older CPU cannot run.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "kernels/plan.hpp"

// MinGW does not align the stack for vectors of this size.
#if defined(__x86_64__) && !defined(_WIN32)
#define ORTWISE_HAS_KERNELS
#include <immintrin.h>
#endif

#define ORTWISE_PRAGMA(...) _Pragma(#__VA_ARGS__)
#ifdef __clang__
#define ORTWISE_TARGET(features) \
  ORTWISE_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define ORTWISE_TARGET_END ORTWISE_PRAGMA(clang attribute pop)
#else
#define ORTWISE_TARGET(features) \
  ORTWISE_PRAGMA(GCC push_options) ORTWISE_PRAGMA(GCC target(features))
#define ORTWISE_TARGET_END ORTWISE_PRAGMA(GCC pop_options)
#endif

// An array of vectors stays in registers only if every loop over it is unrolled, and every
// function that sees it is inlined.
#define ORTWISE_UNROLL ORTWISE_PRAGMA(GCC unroll 16)
#define ORTWISE_INLINE [[gnu::always_inline]] inline

namespace ortwise::kernels {

/// Floats on a cache line's boundary, which only ever grow and keep nothing when they do.
class Buffer {
 public:
  /// With room to read and write a vector past the end.
  float* reserve(Index floats) {
    const auto needed = static_cast<std::size_t>(divide_up(floats, 16) + 1);
    if (lines_.size() < needed) lines_ = std::vector<Line>(needed);
    return data();
  }
  float* data() { return reinterpret_cast<float*>(lines_.data()); }

 private:
  struct alignas(64) Line {
    std::array<float, 16> floats;
  };
  std::vector<Line> lines_;
};

/// What a thread keeps from task to task. Those of one window, or one head, stage it only once.
struct Scratch {
  /// False, and remembered, unless this is what the thread staged last.
  bool holds(std::uint64_t call, Index part) {
    return std::exchange(staged_for, {call, part}) == std::pair(call, part);
  }

  std::pair<std::uint64_t, Index> staged_for;
  Buffer gathered, transformed, quantised, point_sums, sums, keys, values;
  std::vector<Product> products;
  /// The staged rows, and the floats that they were made from.
  const float* staged = nullptr;
  const float* floats = nullptr;
  bool all_finite = true;
  Arithmetic head_arithmetic;
};

inline Scratch& thread_scratch() {
  thread_local Scratch scratch;
  return scratch;
}

}  // namespace ortwise::kernels
