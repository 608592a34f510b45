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
#include <numbers>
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

/// Memory that will be needed soon. Asking for a few lines of it after each tile lets it arrive
/// while the core multiplies; asking for all at once would stall as reading it does.
class Errands {
 public:
  /// `count` stretches of `size` floats.
  void add(const float* first, Index size, Index stride, Index count) {
    if (size == stride) size *= std::exchange(count, 1);
    if (size <= 0 || count <= 0) return;
    // A stretch seldom starts on a line.
    stretches_.push_back({first, divide_up(size, 16) + 1, stride, count});
    lines_ += stretches_.back().lines * count;
  }
  /// Shares what was added among this many calls of `run`.
  void spread(Index calls) {
    pace_ = std::min<Index>(divide_up(lines_, std::max<Index>(calls, 1)), 48);
  }
  void clear() {
    stretches_.clear();
    next_ = lines_ = line_ = pace_ = 0;
  }

  void run() {
    for (Index left = pace_; left > 0 && next_ < std::ssize(stretches_);) {
      Stretch& stretch = stretches_[next_];
      const Index end = std::min(stretch.lines, line_ + left);
      left -= end - line_;
      for (; line_ < end; ++line_) __builtin_prefetch(stretch.first + (16 * line_), 0, 2);
      if (line_ < stretch.lines) return;
      line_ = 0;
      stretch.first += stretch.stride;
      if (--stretch.count == 0) ++next_;
    }
  }

 private:
  struct Stretch {
    const float* first;
    Index lines;
    Index stride;
    Index count;
  };
  std::vector<Stretch> stretches_;
  Index next_ = 0;
  Index line_ = 0;
  Index lines_ = 0;
  Index pace_ = 0;
};

/// What a thread keeps from task to task. Those of one window, or one head, stage it only once.
struct Scratch {
  /// False, and remembered, unless this is what the thread staged last.
  bool holds(std::uint64_t call, Index part) {
    return std::exchange(staged_for, {call, part}) == std::pair(call, part);
  }

  std::pair<std::uint64_t, Index> staged_for;
  Buffer gathered, transformed, quantised, point_sums, sums, keys, values, key_sizes;
  std::vector<Product> products;
  /// The call and the window's size that those are for.
  std::array<Index, 3> listed_for{};
  Errands errands;
  const float* staged = nullptr;
  bool all_finite = true;
  /// If not, the floats that the staged rows were made from.
  const float* floats = nullptr;
  Arithmetic head_arithmetic;
};

inline Scratch& thread_scratch() {
  thread_local Scratch scratch;
  return scratch;
}

}  // namespace ortwise::kernels
