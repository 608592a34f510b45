#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/layer.hpp"

// How a call is cut into work, and where everything lies. No vector code is needed for that.
namespace ortwise::kernels {

constexpr Index divide_up(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return divide_up(a, b) * b; }
/// For the rows of planes that are walked together, which would otherwise share cache sets.
constexpr Index off_grid(Index rows) { return rows | 1; }

inline constexpr Index tile_rows = 6;
/// Winograd's algorithm gives this many outputs from each set of points.
inline constexpr Index winograd_outputs = 4;

/// A stretch of a staged row that the tile sums in one go.
struct Run {
  Index start = 0;
  Index steps = 0;
};

/// How `depth` values are staged as 32-bit words. In fp32 they are the values. In int16 each block
/// is its pairs of values followed by its scale. Packed weights are such rows, transposed.
struct RowFormat {
  RowFormat(Index values, Arithmetic arithmetic);

  /// In floats, with zeros up to a whole vector of any width.
  [[nodiscard]] Index padded() const { return round_up(depth, 16); }
  [[nodiscard]] Run run(Index block) const {
    const Index size = std::min(block_size, depth - (block * block_size));
    if (!int16) return {block * block_size, size};
    return {block * ((block_size / 2) + 1), divide_up(size, 2)};
  }

  Index depth;
  bool int16;
  Index block_size;
  Index blocks;
  /// Of a row, and from one row to the next.
  Index words;
  Index stride;
};

/// Of one axis: the taps that reach the same outputs. Only a transposed convolution has several.
struct Phase {
  struct Tap {
    Index index;
    /// From the input that lines up with the output.
    Index offset;
  };
  std::vector<Tap> taps;
};
[[nodiscard]] std::vector<Phase> phases_of(const Axis& axis, Convolution::Kind kind);

/// Winograd's algorithm takes a long kernel as `groups` short ones of `taps` each.
struct WinogradShape {
  explicit WinogradShape(Index kernel)
      : taps(kernel <= 5 ? kernel : winograd_outputs), groups(divide_up(kernel, taps)) {}
  [[nodiscard]] Index points() const { return winograd_outputs + taps - 1; }

  Index taps;
  Index groups;
};

/// With a kernel of one column and several rows, the layer with its axes exchanged.
[[nodiscard]] Convolution lying_down(Convolution layer);

/// The start of packed weights. The bias follows, then the weights for the direct sum, and then
/// those for Winograd's if it is used.
struct Header {
  static constexpr Index words = 16;

  std::int32_t lanes = 0;
  std::int32_t block = 0;
  std::int32_t winograd = 0;
};

/// Places in packed weights, in words.
struct PackedLayout {
  PackedLayout(const Convolution& layer, Arithmetic arithmetic, Index lanes);

  /// The outputs, up to a whole vector.
  Index columns;
  Index direct;
  Index winograd;
  Index size;
};

/// A rectangle of one image's outputs, and the inputs that it reads, padding included.
struct Window {
  struct Span {
    Index first = 0;
    Index size = 0;
  };
  Index image = 0;
  std::array<Span, 2> out;
  std::array<Span, 2> in;
};

/// Where a tile's row is read and written, in words.
struct Row {
  Index staged = 0;
  Index sums = 0;
};

/// One product of staged rows and weights: a phase, or one of Winograd's points.
struct Product {
  std::vector<Row> rows;
  std::vector<Run> runs;
};

/// One call of a convolution. Its tasks are windows times groups of columns, and depend on the
/// sizes alone. They may run in any order on any thread.
struct ConvolutionCall {
  /// `size` is the input's height and width. Throws std::invalid_argument if they are too small.
  ConvolutionCall(const Convolution& convolution, Index image_count, std::array<Index, 2> size);

  /// `panel` is the number of columns in a tile.
  void plan(Arithmetic chosen, Index panel);
  [[nodiscard]] Index tasks() const { return images * windows[0] * windows[1] * column_groups; }
  [[nodiscard]] Window window(Index number) const;
  /// Winograd's tiles in one of the window's rows of outputs, and of inputs.
  [[nodiscard]] std::array<Index, 2> winograd_tiles(const Window& window) const;
  /// `stride` is from one staged row to the next, and `panel` from one row of sums to the next.
  void list_products(const Window& window, Index stride, Index panel,
                     std::vector<Product>& products) const;

  Convolution layer;
  Index images;
  std::array<Index, 2> in_size;
  std::array<Index, 2> out_size{};

  const float* input = nullptr;
  /// Fewer than the layer's inputs where those are padded to a block.
  Index input_channels = 0;
  const float* bias = nullptr;
  const float* weights = nullptr;
  /// Of the output's shape and layout.
  std::vector<const float*> addends;
  float* output = nullptr;

  Arithmetic arithmetic;
  RowFormat format;
  std::array<std::vector<Phase>, 2> phases;
  std::array<Index, 2> window_size{};
  std::array<Index, 2> windows{};
  Index group_columns = 0;
  Index column_groups = 0;
  /// Tells what a thread has staged for this call from what it staged for another.
  std::uint64_t serial = 0;
  /// By image: it has values that Winograd's algorithm would spread to their neighbours.
  std::atomic<bool>* unfit = nullptr;
};

/// A matrix for each head.
template <class Float>
struct Matrices {
  Float* data = nullptr;
  std::vector<Index> by_head;
  Index row_stride = 0;
  Index column_stride = 0;
};

/// One call of softmax(scale * Q Kᵀ + mask) V. Its tasks are heads times groups of queries.
struct AttentionCall {
  void plan();
  [[nodiscard]] Index tasks() const { return std::ssize(output.by_head) * query_groups; }

  Index queries = 0;
  Index keys = 0;
  /// The columns of Q and K, and those of V.
  Index depth = 0;
  Index width = 0;
  float scale = 1;
  Matrices<const float> q, k, v, mask;
  /// Its columns are adjacent.
  Matrices<float> output;
  Arithmetic arithmetic;

  Index group_queries = 0;
  Index query_groups = 0;
  std::uint64_t serial = 0;
};

/// Adjacent pixels of one block of channels, in the blocked layout.
struct Pixels {
  const float* data;
  /// The block, or 0 where one pixel stands for all.
  Index stride;
};

/// The vector code for one instruction set.
struct Routines {
  std::string_view name;
  Index lanes;
  /// The columns of a tile.
  Index panel;
  void (*pack)(const Convolution& layer, const Weights& weights, Arithmetic arithmetic, float* to);
  void (*convolve)(const ConvolutionCall& call, Index task);
  void (*attend)(const AttentionCall& call, Index task);
  void (*activate)(const Activation& activation, std::span<float> values);
  void (*combine)(std::span<const Pixels> inputs, Index factors, Index block, Index count,
                  float* to);
};

/// Null where the CPU lacks the instructions.
[[nodiscard]] const Routines* avx2_routines();
[[nodiscard]] const Routines* avx512_routines();

}  // namespace ortwise::kernels
