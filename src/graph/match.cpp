#include "graph/match.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/base/text.hpp"

namespace ortwise::graph {
namespace {

// In a function's body, an attribute may refer to the caller's, and would read as its default.
bool has_known_attributes(const Node& node) {
  return std::ranges::none_of(node.attributes, &Attribute::is_reference);
}

Value* copied_from(const Value* value) {
  const Node* node = value != nullptr ? value->producer : nullptr;
  return node != nullptr && node->is("Identity") ? node->input(0) : nullptr;
}

Node* direct_reader(const Value* value) {
  if (value == nullptr || value->is_output || value->readers.size() != 1) return nullptr;
  return value->readers[0]->graph == value->graph ? value->readers[0] : nullptr;
}

bool is_product(const Node& node) {
  return node.inputs.size() == 2 && node.inputs[0] != nullptr && node.inputs[1] != nullptr &&
         (node.is("Mul") || (node.is("Div") && scalar(node.inputs[1])));
}

void multiply(Product& product, const Node& node, int depth) {
  for (std::size_t i = 0; i < 2; ++i) {
    Value* operand = node.inputs[i];
    const Node* inner = made_only_by(operand, "Mul");
    if (inner == nullptr) inner = made_only_by(operand, "Div");
    if (const auto number = scalar(operand)) {
      product.coefficient *= i == 1 && node.is("Div") ? 1.0 / *number : *number;
      product.scalar_rank = std::max(product.scalar_rank, constant(operand)->shape().size());
    } else if (depth > 0 && inner != nullptr && is_product(*inner)) {
      multiply(product, *inner, depth - 1);
    } else {
      product.factors.push_back(source(operand));
    }
  }
}

Value* add_with_axis(Graph& graph, const char* op, Value* value, std::int64_t axis) {
  if (graph.opset() < 13) return graph.add(op, {value}, {{"axes", Shape{axis}}});
  return graph.add(op, {value, add_integers(graph, {axis})});
}

}  // namespace

Value* source(Value* value) {
  // A broken model may have a cycle.
  for (int step = 0; step < 256 && copied_from(value) != nullptr; ++step)
    value = copied_from(value);
  return value;
}

const Value* source(const Value* value) {
  Value* earlier = copied_from(value);
  return earlier != nullptr ? source(earlier) : value;
}

Node* made_by(const Value* value, std::string_view op, std::string_view domain) {
  Node* node = value != nullptr ? source(value)->producer : nullptr;
  return node != nullptr && node->is(op, domain) && has_known_attributes(*node) ? node : nullptr;
}

Node* made_only_by(const Value* value, std::string_view op, std::string_view domain) {
  for (const Value* link = value; link != nullptr; link = copied_from(link)) {
    if (direct_reader(link) == nullptr) return nullptr;
  }
  return made_by(value, op, domain);
}

Node* only_reader(const Value* value) {
  Node* node = direct_reader(value);
  while (node != nullptr && node->is("Identity")) node = direct_reader(node->output());
  return node != nullptr && has_known_attributes(*node) ? node : nullptr;
}

Value* other_operand(const Node& node, const Value* value) {
  if (value == nullptr || node.inputs.size() != 2) return nullptr;
  if (source(node.inputs[0]) == source(value)) return node.inputs[1];
  return source(node.inputs[1]) == source(value) ? node.inputs[0] : nullptr;
}

const Weight* constant(const Value* value) {
  value = source(value);
  return value != nullptr && value->weight && !value->is_input ? &*value->weight : nullptr;
}

std::optional<float> scalar(const Value* value) {
  const Weight* weight = constant(value);
  if (weight == nullptr || weight->dtype() != DType::float32 ||
      std::ranges::any_of(weight->shape(), [](std::int64_t size) { return size != 1; })) {
    return std::nullopt;
  }
  return weight->tensor().data<float>()[0];
}

std::optional<Shape> integers(const Value* value) {
  const Weight* weight = constant(value);
  if (weight == nullptr) return std::nullopt;
  const auto widened = [](auto elements) { return Shape(elements.begin(), elements.end()); };
  if (weight->dtype() == DType::int64) return widened(weight->tensor().data<std::int64_t>());
  if (weight->dtype() == DType::int32) return widened(weight->tensor().data<std::int32_t>());
  return std::nullopt;
}

std::optional<Tensor> finite_floats(const Value* value) {
  const Weight* weight = constant(value);
  if (weight == nullptr || weight->dtype() != DType::float32) return std::nullopt;
  Tensor tensor = weight->tensor();
  const auto is_finite = [](float element) { return std::isfinite(element); };
  if (!std::ranges::all_of(tensor.data<float>(), is_finite)) return std::nullopt;
  return tensor;
}

std::optional<Shape> axes_of(const Node& node) {
  return node.input(1) != nullptr ? integers(node.input(1)) : node.get("axes", Shape{});
}

bool is_elementwise(const Node& node) {
  static constexpr std::string_view ops[] = {
      "Abs",  "Add",         "Clip",       "Cos",      "Div",       "Elu",  "Erf",  "Exp",
      "Gelu", "HardSigmoid", "HardSwish",  "Identity", "LeakyRelu", "Log",  "Max",  "Min",
      "Mish", "Mul",         "Neg",        "Pow",      "PRelu",     "Relu", "Selu", "Sigmoid",
      "Sin",  "Softplus",    "Reciprocal", "Sqrt",     "Sub",       "Sum",  "Tanh"};
  if (node.input(0) == nullptr) return false;
  if (node.domain.empty()) return std::ranges::find(ops, node.op) != std::end(ops);
  return node.inputs.size() == 1 && node.is("FastGelu", "com.microsoft");
}

bool is_about(std::optional<double> number, double wanted) {
  return number && std::abs(*number - wanted) <= 3e-7 * std::abs(wanted);
}

std::optional<Product> product_of(const Node& node) {
  if (!is_product(node)) return std::nullopt;
  Product product;
  multiply(product, node, 4);
  return product;
}

Value* add_integers(Graph& graph, Shape values) {
  const auto count = static_cast<std::int64_t>(values.size());
  return graph.add_weight("integers", Tensor::from(std::move(values), {count}));
}

Value* add_squeeze(Graph& graph, Value* value, std::int64_t axis) {
  return add_with_axis(graph, "Squeeze", value, axis);
}

Value* add_unsqueeze(Graph& graph, Value* value, std::int64_t axis) {
  return add_with_axis(graph, "Unsqueeze", value, axis);
}

Value* add_slice(Graph& graph, Value* value, Shape starts, Shape ends, Shape axes) {
  if (graph.opset() < 10) {
    return graph.add("Slice", {value}, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  }
  return graph.add(
      "Slice", {value, add_integers(graph, std::move(starts)), add_integers(graph, std::move(ends)),
                add_integers(graph, std::move(axes))});
}

std::size_t rewrite(Document& model, const Rule& rule) {
  std::size_t changes = 0;
  model.each_graph([&](Graph& graph) {
    if (graph.opset() < 7) return;
    for (Node* node : graph.nodes()) {
      if (node->graph == nullptr || node->output() == nullptr) continue;
      if (Value* with = has_known_attributes(*node) ? rule(graph, *node) : nullptr) {
        graph.replace(node->output(), with);
        ++changes;
      }
    }
  });
  return changes;
}

void expect_no_parameters(const PassContext& context) {
  if (context.parameters.empty()) return;
  throw Error(ErrorCode::bad_option,
              fmt::format("unknown parameter '{}'", printable(context.parameters.begin()->first)),
              "the pass that it was given to takes no parameters", "remove it from the recipe");
}

}  // namespace ortwise::graph
