#pragma once

#include "kernels/vector/vectors.hpp"

namespace ortwise::kernels::ORTWISE_ISA {

/// What the tiles of one stretch of weights share.
struct Sweep {
  const float* staged;
  std::span<const Run> runs;
  /// For each step of each run, one word for each column. In int16 the scales end each run.
  const float* weights;
  /// What each row's sums start from. Null: from what they hold.
  const float* start;
  float* sums;
  /// The weights that come next, and how many bytes of them to ask for in each step.
  const char* upcoming;
  Index pace;
};

/// The one routine that multiplies: `Rows` staged rows by `Vectors` vectors of columns.
///
/// Each step loads one word for each column, and spreads one word of each row over a vector. A word
/// is one float (`Sum` is Floats) or two int16 (Ints), so int16 does twice the work in a step. The
/// sums stay in registers throughout. In int16 they are scaled and added to floats after each run,
/// by the weights' scale first: that keeps them far from fp32's limits, whatever the row holds.
template <class Sum, Index Rows, Index Vectors>
[[gnu::noinline]] void tile(Sweep& sweep, const Row* rows) {
  constexpr bool int16 = std::is_same_v<Sum, Ints>;
  std::array<const float*, Rows> row;
  std::array<std::array<Sum, Vectors>, Rows> sums{};
  ORTWISE_UNROLL
  for (Index r = 0; r < Rows; ++r) row[r] = sweep.staged + rows[r].staged;
  const float* weights = sweep.weights;
  const float* start = sweep.start;
  const char* upcoming = sweep.upcoming;
  const Index pace = sweep.pace;

  for (const Run& run : sweep.runs) {
    const Index end = run.start + run.steps;
    ORTWISE_PRAGMA(GCC unroll 2)
    for (Index at = run.start; at != end; ++at, weights += Vectors * lanes, upcoming += pace) {
      __builtin_prefetch(upcoming, 0, 2);
      std::array<Sum, Vectors> columns;
      ORTWISE_UNROLL
      for (Index v = 0; v < Vectors; ++v)
        columns[v] = reinterpret_cast<Sum>(load(weights + (v * lanes)));
      ORTWISE_UNROLL
      for (Index r = 0; r < Rows; ++r) {
        const auto word = reinterpret_cast<Sum>(splat(row[r][at]));
        ORTWISE_UNROLL
        for (Index v = 0; v < Vectors; ++v) sums[r][v] = multiply_add(word, columns[v], sums[r][v]);
      }
    }
    if (!int16 && &run != &sweep.runs.back()) continue;

    ORTWISE_UNROLL
    for (Index r = 0; r < Rows; ++r) {
      float* to = sweep.sums + rows[r].sums;
      const float* from = start != nullptr ? start : to;
      const Floats row_scale = splat(int16 ? row[r][end] : 1);
      ORTWISE_UNROLL
      for (Index v = 0; v < Vectors; ++v) {
        const Floats sum = __builtin_convertvector(sums[r][v], Floats);
        const Floats so_far = load(from + (v * lanes));
        store(to + (v * lanes),
              int16 ? multiply_add(sum * load(weights + (v * lanes)), row_scale, so_far)
                    : sum + so_far);
        sums[r][v] = Sum{};
      }
    }
    start = nullptr;
    weights += int16 ? Vectors * lanes : 0;
  }
  sweep.upcoming = upcoming;
}

using Tile = void (*)(Sweep&, const Row*);

/// By the number of vectors, then of rows.
template <class Sum, std::size_t... I>
constexpr std::array<Tile, sizeof...(I)> tiles(std::index_sequence<I...> /*all*/) {
  return {tile<Sum, (I % tile_rows) + 1, (I / tile_rows) + 1>...};
}

constexpr Index stretch_words = Index{3} * 1024;
alignas(64) inline constexpr std::array<float, panel> zeros{};

/// sums = start + rows × one panel of weights, which is `width` columns wide. Gives the weights'
/// end.
inline const float* multiply(const float* staged, const Product& product, bool int16,
                             const float* weights, Index width, const float* start, float* sums,
                             Errands& errands) {
  constexpr auto shapes = std::make_index_sequence<tile_rows * tile_vectors>();
  static constexpr std::array table{tiles<Floats>(shapes), tiles<Ints>(shapes)};
  const Tile* by_rows = &table[int16 ? 1 : 0][((width / lanes) - 1) * tile_rows];
  const Index rows = std::ssize(product.rows);
  const Index tile_count = divide_up(rows, tile_rows);
  if (product.runs.empty()) {
    for (const Row& row : product.rows) std::copy_n(start, width, sums + row.sums);
  }

  // All rows pass one stretch of weights while it is in the L1 cache, and fetch the next meanwhile.
  for (std::span runs = product.runs; !runs.empty(); start = nullptr) {
    std::size_t count = 0;
    Index words = 0;
    while (count < runs.size() && words < stretch_words) {
      words += (runs[count++].steps + (int16 ? 1 : 0)) * width;
    }
    Sweep sweep{staged,
                runs.first(count),
                weights,
                start,
                sums,
                reinterpret_cast<const char*>(weights + words),
                divide_up(width * 4, std::max<Index>(1, tile_count))};
    // The last rows are shared out evenly, since a tile of one or two cannot keep a core busy.
    for (Index done = 0, left = tile_count; left > 0; --left) {
      const Index size = left == 2 ? divide_up(rows - done, 2) : std::min(tile_rows, rows - done);
      by_rows[size - 1](sweep, &product.rows[done]);
      errands.run();
      done += size;
    }
    weights += words;
    runs = runs.subspan(count);
  }
  return weights;
}

}  // namespace ortwise::kernels::ORTWISE_ISA
