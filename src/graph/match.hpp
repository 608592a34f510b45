#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"
#include "graph/passes.hpp"

// What lets a pass read like its pattern. Whatever takes a pointer accepts null, so a chain of
// calls needs one check at its end. Identity nodes, of which exporters leave many, are seen
// through.
namespace ortwise::graph {

/// The first value of a chain of Identity nodes.
[[nodiscard]] Value* source(Value* value);
[[nodiscard]] const Value* source(const Value* value);

/// Null if it is made by another operator, or by a node whose attributes a function's caller gives.
[[nodiscard]] Node* made_by(const Value* value, std::string_view op, std::string_view domain = "");
/// As `made_by`, but only if the node goes away with the value's one reader.
[[nodiscard]] Node* made_only_by(const Value* value, std::string_view op,
                                 std::string_view domain = "");
/// Null if it is also an output, has several readers, or is read from a subgraph.
[[nodiscard]] Node* only_reader(const Value* value);
/// Null unless the node has two inputs, of which `value` is one.
[[nodiscard]] Value* other_operand(const Node& node, const Value* value);

/// Of a weight or a Constant node. Null for an input's default.
[[nodiscard]] const Weight* constant(const Value* value);
/// A float32 constant of one element. It may have any rank: see `keeps_shape`.
[[nodiscard]] std::optional<float> scalar(const Value* value);
/// The elements of an int32 or int64 constant.
[[nodiscard]] std::optional<Shape> integers(const Value* value);
/// A float32 constant without NaN or infinity.
[[nodiscard]] std::optional<Tensor> finite_floats(const Value* value);
/// From the attribute or the second input, as the opset has it. Empty if they are left out.
[[nodiscard]] std::optional<Shape> axes_of(const Node& node);

/// Whether each element of its result depends only on the same element of its broadcast inputs.
[[nodiscard]] bool is_elementwise(const Node& node);

/// Whether a constant is `wanted`, as far as the six or seven digits that people type allow.
[[nodiscard]] bool is_about(std::optional<double> number, double wanted);

/// A tree of multiplications and of divisions by scalars, however it is bracketed.
struct Product {
  double coefficient = 1;
  /// All but the scalars.
  std::vector<Value*> factors;
  /// The highest among the scalars.
  std::size_t scalar_rank = 0;
};
/// What a Mul or Div gives. Values with other readers stay whole, as factors.
[[nodiscard]] std::optional<Product> product_of(const Node& node);

/// A 1-D int64 weight.
Value* add_integers(Graph& graph, Shape values);
/// Squeeze, Unsqueeze and Slice, in the forms of the graph's opset.
Value* add_squeeze(Graph& graph, Value* value, std::int64_t axis);
Value* add_unsqueeze(Graph& graph, Value* value, std::int64_t axis);
Value* add_slice(Graph& graph, Value* value, Shape starts, Shape ends, Shape axes);

/// Gives what is to take the place of a node's first output, or null to leave it.
using Rule = std::function<Value*(Graph&, Node&)>;
/// Tries the rule on each node of each graph, in order, and gives the number that it replaced.
/// Opsets before 7, which broadcast by other rules, are left alone.
std::size_t rewrite(Document& model, const Rule& rule);

/// Throws bad_option if there are any.
void expect_no_parameters(const PassContext& context);

/// The whole of a pass that is one rule.
template <Value* (*rule)(Graph&, Node&)>
std::size_t everywhere(Document& model, const PassContext& context) {
  expect_no_parameters(context);
  return rewrite(model, rule);
}

}  // namespace ortwise::graph
