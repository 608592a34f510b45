#pragma once

#include "kernels/vector/activations.hpp"
#include "kernels/vector/quantise.hpp"
#include "kernels/vector/tile.hpp"

namespace ortwise::kernels::ORTWISE_ISA {

// A head's keys and values are packed as a layer's weights are, once by each thread that needs
// them. A task then takes a few queries all the way, so their scores never leave the cache.

/// Copies a matrix into rows of `padded` floats.
inline float* gather_matrix(const float* from, std::array<Index, 2> strides, Index rows,
                            Index columns, Index padded, Buffer& buffer) {
  float* to = buffer.reserve(rows * padded);
  if (strides[0] == 1 && strides[1] != 1) {
    transpose(from, strides[1], columns, rows, to, padded, padded);
    return to;
  }
  for (Index r = 0; r < rows; ++r) {
    const float* row = from + (r * strides[0]);
    float* copy = to + (r * padded);
    if (strides[1] == 1) {
      for (Index c = 0; c < padded; c += lanes) store(copy + c, load(row + c, columns - c));
    } else {
      for (Index c = 0; c < padded; ++c) copy[c] = c < columns ? row[c * strides[1]] : 0;
    }
  }
  return to;
}

/// Packs a matrix whose rows become the tile's columns. False if int16 cannot take its values.
inline bool pack_matrix(const float* from, std::array<Index, 2> strides, Index rows,
                        const RowFormat& format, Buffer& packed, Scratch& scratch) {
  float* to = packed.reserve(round_up(rows, lanes) * format.words);
  for (Index first = 0; first < rows; first += panel) {
    const Index count = std::min(panel, rows - first);
    const Index width = round_up(count, lanes);
    const float* values = gather_matrix(from + (first * strides[0]), strides, count, format.depth,
                                        format.padded(), scratch.gathered);
    if (format.int16 && reaches(values, count * format.padded(), 0x1p100F)) return false;
    transpose(staged(values, count, format, scratch), format.stride, count, format.words,
              to + (first * format.words), width, width);
  }
  return true;
}

/// The keys of a column of V share a scale, so a large one that the mask hides would cost the
/// others their digits. This divides each key's values by a power of two, which its probabilities
/// take on. `columns` has a row for each column of V. False if int16 cannot take its values.
inline bool level_keys(float* columns, Index width, Index padded, float* sizes) {
  if (reaches(columns, width * padded, 0x1p100F)) return false;
  for (Index key = 0; key < padded; key += lanes) {
    Floats most = splat(0x1p-100F);
    for (Index c = 0; c < width; ++c)
      most = larger_magnitude(most, magnitude(load(columns + (c * padded) + key)));
    const Floats size = from_bits(bits(most) & 0x7F800000);
    const Floats inverse = 1 / size;
    store(sizes + key, size);
    for (float* at = columns + key; at < columns + (width * padded); at += padded)
      store(at, load(at) * inverse);
  }
  return true;
}

inline bool pack_head(const AttentionCall& call, Index head, Arithmetic arithmetic,
                      Scratch& scratch) {
  const RowFormat by_key(call.keys, arithmetic);
  const Index padded = by_key.padded();
  float* columns =
      gather_matrix(call.v.data + call.v.by_head[head], {call.v.column_stride, call.v.row_stride},
                    call.width, call.keys, padded, scratch.transformed);
  float* sizes = scratch.key_sizes.reserve(padded);
  std::fill_n(sizes, padded, 1.0F);
  return (!by_key.int16 || level_keys(columns, call.width, padded, sizes)) &&
         pack_matrix(call.k.data + call.k.by_head[head], {call.k.row_stride, call.k.column_stride},
                     call.keys, RowFormat(call.depth, arithmetic), scratch.keys, scratch) &&
         pack_matrix(columns, {padded, 1}, call.width, by_key, scratch.values, scratch);
}

/// Rows of floats times a packed matrix, into rows of `round_up(columns, 16)` floats.
inline float* multiply_rows(const float* from, Index rows, const RowFormat& format, Buffer& packed,
                            Index columns, Buffer& result, Scratch& scratch) {
  const Index padded = round_up(columns, 16);
  scratch.products.resize(1);
  scratch.listed_for = {};
  scratch.errands.clear();
  Product& product = scratch.products[0];
  product.rows.resize(rows);
  product.runs.resize(format.blocks);
  for (Index r = 0; r < rows; ++r) product.rows[r] = {r * format.stride, r * padded};
  for (Index block = 0; block < format.blocks; ++block) product.runs[block] = format.run(block);
  const float* words = staged(from, rows, format, scratch);
  const float* weights = packed.data();
  float* to = result.reserve(round_up(rows, bundled) * padded);
  for (Index first = 0; first < columns; first += panel) {
    weights = multiply(words, product, format.int16, weights,
                       round_up(std::min(panel, columns - first), lanes), zeros.data(), to + first,
                       scratch.errands);
  }
  return to;
}

/// The largest of a row's scores once they are scaled and masked, which they then are in place.
inline float scale_and_mask(float* row, Index count, float scale, const float* mask,
                            Index mask_stride) {
  constexpr float nothing = -std::numeric_limits<float>::infinity();
  Floats most = splat(nothing);
  const Index whole = mask_stride == 1 || mask == nullptr ? count / lanes * lanes : 0;
  for (Index i = 0; i < whole; i += lanes) {
    const Floats x =
        multiply_add(load(row + i), splat(scale), mask != nullptr ? load(mask + i) : Floats{});
    store(row + i, x);
    most = larger(x, most);
  }
  float highest = across_lanes(most, [=](Floats a, Floats b) { return larger(a, b); });
  for (Index i = whole; i < count; ++i) {
    row[i] = std::fma(row[i], scale, mask != nullptr ? mask[i * mask_stride] : 0);
    highest = std::max(highest, row[i]);
  }
  std::fill(row + count, row + round_up(count, 16), nothing);
  return highest;
}

/// In place, on a bundle's worth of rows that are `padded` apart. Each key's share is then
/// multiplied by its size.
[[gnu::flatten]] inline void softmax(float* rows, Index padded, const Bundle& highest,
                                     const float* sizes) {
  Bundle sums{};
  for (float* at = rows; at < rows + padded; at += lanes) {
    const Bundle scores{load(at), load(at + padded), load(at + (2 * padded)),
                        load(at + (3 * padded))};
    const Bundle powers = power_of_two(
        each([=](Floats x, Floats top) { return larger(splat(-127), (x - top) * log2_e); }, scores,
             highest));
    sums = each([=](Floats sum, Floats x) { return sum + x; }, sums, powers);
    ORTWISE_UNROLL
    for (Index r = 0; r < bundled; ++r) store(at + (r * padded), powers[r]);
  }
  ORTWISE_UNROLL
  for (Index r = 0; r < bundled; ++r, rows += padded) {
    const float share = 1 / across_lanes(sums[r], [=](Floats a, Floats b) { return a + b; });
    for (Index i = 0; i < padded; i += lanes)
      store(rows + i, load(rows + i) * share * load(sizes + i));
  }
}

inline void attend(const AttentionCall& call, Index task) {
  Scratch& scratch = thread_scratch();
  const Index head = task / call.query_groups;
  if (!scratch.holds(call.serial, head)) {
    scratch.head_arithmetic = call.arithmetic;
    while (!pack_head(call, head, scratch.head_arithmetic, scratch)) scratch.head_arithmetic = {};
  }
  const RowFormat of_query(call.depth, scratch.head_arithmetic);
  const RowFormat of_scores(call.keys, scratch.head_arithmetic);
  const Index first = task % call.query_groups * call.group_queries;
  const Index count = std::min(call.group_queries, call.queries - first);

  const float* queries =
      gather_matrix(call.q.data + call.q.by_head[head] + (first * call.q.row_stride),
                    {call.q.row_stride, call.q.column_stride}, count, call.depth, of_query.padded(),
                    scratch.gathered);
  float* scores =
      multiply_rows(queries, count, of_query, scratch.keys, call.keys, scratch.sums, scratch);
  const Index padded = of_scores.padded();
  std::fill(scores + (count * padded), scores + (round_up(count, bundled) * padded), 0.0F);
  for (Index top = 0; top < count; top += bundled) {
    Bundle highest{};
    for (Index r = top; r < std::min(count, top + bundled); ++r) {
      const float* mask = call.mask.data;
      if (mask != nullptr) mask += call.mask.by_head[head] + ((first + r) * call.mask.row_stride);
      highest[r - top] = splat(scale_and_mask(scores + (r * padded), call.keys, call.scale, mask,
                                              call.mask.column_stride));
    }
    softmax(scores + (top * padded), padded, highest, scratch.key_sizes.data());
  }
  const float* result = multiply_rows(scores, count, of_scores, scratch.values, call.width,
                                      scratch.gathered, scratch);
  for (Index c = 0; c < call.width; c += lanes) {
    finish({result + c, round_up(call.width, 16),
            call.output.by_head[head] + (first * call.output.row_stride) + c,
            call.output.row_stride, count, call.width - c},
           {}, {}, call.output.data);
  }
}

}  // namespace ortwise::kernels::ORTWISE_ISA
