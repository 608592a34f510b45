#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <ortwise/model.hpp>

namespace ortwise::model {

/// Of subgraphs and of types. Protobuf stops at 100 messages, and a subgraph takes three.
constexpr int max_nesting = 32;
/// Of an input or an output. It is numpy's limit too.
constexpr std::size_t max_rank = 64;

/// A model's structure, the same for both file formats. Its views point into the file's bytes.
/// Lists of names and sizes are runs in shared vectors, so that a node costs no allocation.
struct Outline {
  struct Run {
    std::size_t first = 0;
    std::size_t count = 0;
  };
  struct Node {
    std::string_view op;
    /// Empty for the default one.
    std::string_view domain;
    Run inputs;
    Run outputs;
    std::int64_t axis = 0;
    /// Its names are then the function's own, not the graph's.
    bool in_function = false;
  };
  struct Weight {
    std::string_view name;
    DType dtype = DType::undefined;
    Run dims;
    /// An initializer of the main graph, as opposed to a subgraph's or an attribute.
    bool top_level = false;
  };

  [[nodiscard]] std::span<const std::string_view> inputs(const Node& node) const {
    return std::span(input_names).subspan(node.inputs.first, node.inputs.count);
  }
  [[nodiscard]] std::span<const std::string_view> outputs(const Node& node) const {
    return std::span(output_names).subspan(node.outputs.first, node.outputs.count);
  }
  [[nodiscard]] std::span<const std::int64_t> dims(const Weight& weight) const {
    return std::span(sizes).subspan(weight.dims.first, weight.dims.count);
  }
  /// Saturates, and is 0 if a dimension is negative.
  [[nodiscard]] std::uint64_t elements(const Weight& weight) const;

  /// Appends, and throws Malformed before a small file can fill the memory.
  template <class T>
  void add(std::vector<T>& list, T item) {
    count_part();
    list.push_back(std::move(item));
  }
  /// For an input or an output.
  void add(std::vector<ValueInfo>& list, ValueInfo value);
  static void add(std::vector<Dimension>& shape, Dimension dimension);
  void count_part();
  void add_opset(std::string_view domain, std::int64_t version);

  /// With the fields that the file states. Its inputs still include initializers.
  ModelInfo info;
  /// Those of subgraphs and functions too.
  std::vector<Node> nodes;
  std::vector<Weight> weights;
  /// How many bytes each external file must have.
  std::map<std::string_view, std::uint64_t> external_sizes;

  std::vector<std::string_view> input_names;
  std::vector<std::string_view> output_names;
  std::vector<std::int64_t> sizes;
  std::size_t parts = 0;
};

/// What a reader throws. `refuse_contents` turns it into an Error.
struct Malformed : std::runtime_error {
  enum class Kind { truncated, damaged, excessive };

  Malformed(Kind flaw, const std::string& detail) : std::runtime_error(detail), kind(flaw) {}

  Kind kind;
};

[[nodiscard]] Outline read_onnx(std::string_view bytes);
[[nodiscard]] bool is_ort_format(std::string_view bytes);
[[nodiscard]] Outline read_ort(std::string_view bytes);

// For the readers.

void check_nesting(int depth, std::string_view what);
/// Empty for either spelling of the default domain.
[[nodiscard]] std::string_view plain_domain(std::string_view domain);
[[nodiscard]] DType dtype_numbered(std::int64_t number);
/// Folds the ways in which exporters write "dynamic" into one.
[[nodiscard]] Dimension make_dimension(std::int64_t size, std::string_view name);
[[nodiscard]] ValueInfo tensor_of(DType dtype);
[[nodiscard]] ValueInfo sequence_of(ValueInfo item);
[[nodiscard]] ValueInfo map_of(DType key, ValueInfo value);

// What follows from an outline.

[[nodiscard]] std::map<std::string, std::size_t> count_operators(const Outline& outline);
/// Needs `info.operators`.
[[nodiscard]] Precision detect_precision(const Outline& outline);
/// For each integer input that indexes a table, the rows of the smallest one.
[[nodiscard]] std::map<std::string, std::int64_t> find_index_limits(const Outline& outline);
/// The inputs whose values, and not only their sizes, may reach the condition of an If. Needs
/// `info.operators`.
[[nodiscard]] std::set<std::string> find_steering_inputs(const Outline& outline);

}  // namespace ortwise::model
