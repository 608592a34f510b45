#include <array>
#include <cmath>
#include <numbers>

#include "graph/inference.hpp"
#include "graph/match.hpp"

// x / 2 * (1 + Tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) takes nine nodes. ONNX Runtime fuses them
// only if they are bracketed in one of two ways, so here the argument is multiplied out instead.
namespace ortwise::graph {
namespace {

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> times(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

std::optional<Cubic> cubic_in(const Value* x, const Value* value, int depth) {
  if (source(value) == x) return Cubic{0, 1};
  if (const auto number = scalar(value)) {
    if (*number <= 0 || !keeps_shape(value, x)) return std::nullopt;
    return Cubic{*number};
  }
  const Node* node = only_reader(value) != nullptr ? source(value)->producer : nullptr;
  if (node == nullptr || node->inputs.size() != 2 || depth == 0) return std::nullopt;
  auto a = cubic_in(x, node->inputs[0], depth - 1);
  const auto b = a ? cubic_in(x, node->inputs[1], depth - 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (node->is("Mul")) return times(*a, *b);
  if (node->is("Pow") && a == Cubic{0, 1}) {
    if (b == Cubic{2}) return Cubic{0, 0, 1};
    if (b == Cubic{3}) return Cubic{0, 0, 0, 1};
  }
  if (!node->is("Add")) return std::nullopt;
  for (std::size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

bool is_gate_of(const Value* x, const Value* gate) {
  const Node* add = made_only_by(gate, "Add");
  if (add == nullptr) return false;
  for (const Value* one : add->inputs) {
    const Node* tanh = made_only_by(other_operand(*add, one), "Tanh");
    if (tanh == nullptr || scalar(one) != 1.0F || !keeps_shape(one, x)) continue;
    const auto cubic = cubic_in(x, tanh->input(0), 6);
    const double slope = std::sqrt(2 / std::numbers::pi);
    return cubic && (*cubic)[0] == 0 && is_about((*cubic)[1], slope) && (*cubic)[2] == 0 &&
           is_about((*cubic)[3], slope * 0.044715);
  }
  return false;
}

Value* input_of_gelu(const Node& node) {
  const auto product = product_of(node);
  if (!product || product->coefficient != 0.5 || product->factors.size() != 2) return nullptr;
  for (std::size_t i = 0; i < 2; ++i) {
    Value* x = product->factors[i];
    if (!is_gate_of(x, product->factors[1 - i])) continue;
    // The fused operator refuses a value without axes.
    if (least_rank(x) >= std::max<std::size_t>(product->scalar_rank, 1)) return x;
  }
  return nullptr;
}

std::size_t fuse(Document& model, const PassContext& context) {
  expect_no_parameters(context);
  const std::string domain = "com.microsoft";
  return rewrite(model, [&](Graph& graph, Node& node) -> Value* {
    Value* x = input_of_gelu(node);
    if (x == nullptr) return nullptr;
    if (graph.opset() >= 20) return graph.add("Gelu", {x}, {{"approximate", std::string("tanh")}});
    if (graph.opset(domain) == 0) model.import(domain, 1);
    return graph.opset(domain) != 0 ? graph.add("FastGelu", {x}, {}, domain) : nullptr;
  });
}

}  // namespace

PassSpec tanh_gelu_pass() {
  return {.name = "tanh-gelu",
          .summary = "a GELU that is spelt out with Tanh becomes one operator",
          .apply = fuse};
}

}  // namespace ortwise::graph
