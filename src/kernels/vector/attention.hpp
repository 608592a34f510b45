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
    for (Index c = 0; c < padded; c += lanes) {
      Floats x = load(row + c, strides[1] == 1 ? columns - c : 0);
      for (Index i = 0; strides[1] != 1 && i < std::min(lanes, columns - c); ++i) {
        x[i] = row[(c + i) * strides[1]];
      }
      store(to + (r * padded) + c, x);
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

inline bool pack_head(const AttentionCall& call, Index head, Arithmetic arithmetic,
                      Scratch& scratch) {
  return pack_matrix(call.k.data + call.k.by_head[head], {call.k.row_stride, call.k.column_stride},
                     call.keys, RowFormat(call.depth, arithmetic), scratch.keys, scratch) &&
         pack_matrix(call.v.data + call.v.by_head[head], {call.v.column_stride, call.v.row_stride},
                     call.width, RowFormat(call.keys, arithmetic), scratch.values, scratch);
}

/// Rows of floats times a packed matrix, into rows of `round_up(columns, 16)` floats.
inline float* multiply_rows(const float* from, Index rows, const RowFormat& format, Buffer& packed,
                            Index columns, Buffer& result, Scratch& scratch) {
  const Index padded = round_up(columns, 16);
  scratch.products.resize(1);
  Product& product = scratch.products[0];
  product.rows.resize(rows);
  product.runs.resize(format.blocks);
  for (Index r = 0; r < rows; ++r) product.rows[r] = {r * format.stride, r * padded};
  for (Index block = 0; block < format.blocks; ++block) product.runs[block] = format.run(block);
  const float* words = staged(from, rows, format, scratch);
  const float* weights = packed.data();
  float* to = result.reserve(rows * padded);
  for (Index first = 0; first < columns; first += panel) {
    weights = multiply(words, product, format.int16, weights,
                       round_up(std::min(panel, columns - first), lanes), zeros.data(), to + first);
  }
  return to;
}

/// In place, on a row that is padded to 16 floats. The padding becomes zero.
inline void softmax(float* row, Index count, float scale, const float* mask, Index mask_stride) {
  constexpr float nothing = -std::numeric_limits<float>::infinity();
  const Index padded = round_up(count, 16);
  Floats lane{};
  for (Index i = 0; i < lanes; ++i) lane[i] = static_cast<float>(i);
  Floats most = splat(nothing);
  for (Index i = 0; i < padded; i += lanes) {
    Floats x = load(row + i) * scale;
    if (mask != nullptr) x += mask_stride == 0 ? splat(*mask) : load(mask + i, count - i);
    if (count - i < lanes) x = lane < static_cast<float>(count - i) ? x : splat(nothing);
    store(row + i, x);
    most = larger(x, most);
  }
  float highest = nothing;
  for (Index i = 0; i < lanes; ++i) highest = most[i] > highest ? most[i] : highest;
  Floats sums{};
  for (Index i = 0; i < padded; i += lanes) {
    const Floats x = power_of_two(larger(splat(-127), (load(row + i) - highest) * log2_e));
    store(row + i, x);
    sums += x;
  }
  float total = 0;
  for (Index i = 0; i < lanes; ++i) total += sums[i];
  const float share = 1 / total;
  for (Index i = 0; i < padded; i += lanes) store(row + i, load(row + i) * share);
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
  for (Index r = 0; r < count; ++r) {
    const float* mask = call.mask.data;
    if (mask != nullptr) mask += call.mask.by_head[head] + ((first + r) * call.mask.row_stride);
    softmax(scores + (r * of_scores.padded()), call.keys, call.scale, mask,
            call.mask.column_stride);
  }
  const float* result = multiply_rows(scores, count, of_scores, scratch.values, call.width,
                                      scratch.gathered, scratch);
  for (Index r = 0; r < count; ++r) {
    finish(result + (r * round_up(call.width, 16)), call.width,
           call.output.by_head[head] + ((first + r) * call.output.row_stride), {}, {},
           call.output.data);
  }
}

}  // namespace ortwise::kernels::ORTWISE_ISA
