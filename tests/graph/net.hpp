#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/harness.hpp"

namespace ortwise::test {

using Attributes = std::vector<Attribute>;

inline constexpr DType f32 = DType::float32;

// A graph written as expressions. It has an input "x", of the given rank or of unknown rank.
class Net {
 public:
  explicit Net(std::int64_t version = 17, std::optional<Dims> dims = {}, DType dtype = f32)
      : opset(version) {
    graph.opset(version).input("x", dims ? tensor_type(dtype, *dims) : tensor_type(dtype));
  }

  std::string op(const std::string& type, const Names& inputs, const Attributes& attributes = {}) {
    const std::string name = fresh("v");
    graph.node(type, inputs, {name}, attributes);
    return name;
  }
  std::string weight(const Tensor& tensor, const std::string& stem = "c") {
    const std::string name = fresh(stem);
    graph.initializer(name, tensor);
    return name;
  }
  std::string number(float value, const Shape& shape = {}) {
    return weight(Tensor::from(std::vector{value}, shape));
  }
  std::string ints(const Ints& values) {
    return weight(Tensor::from(values, {std::ssize(values)}));
  }

  // In either order, and now and then through an Identity.
  std::string either(Dice& dice, const std::string& type, std::string a, const std::string& b) {
    if (dice.between(0, 3) == 0) a = op("Identity", {a});
    return dice.flip() ? op(type, {a, b}) : op(type, {b, a});
  }
  // As an initializer or a Constant node.
  std::string any_number(Dice& dice, float value) {
    if (dice.flip()) return number(value);
    if (opset >= 12 && dice.flip()) return op("Constant", {}, {{"value_float", value}});
    return op("Constant", {}, {{"value", Tensor::from(std::vector{value}, {})}});
  }
  std::string clip(const std::string& x, float low, float high) {
    if (opset < 11) return op("Clip", {x}, {{"min", low}, {"max", high}});
    return op("Clip", {x, number(low), number(high)});
  }
  std::string reduce(const std::string& type, const std::string& x, const Ints& axes, int keep) {
    if (opset >= (type == "ReduceSum" ? 13 : 18))
      return op(type, {x, ints(axes)}, {{"keepdims", keep}});
    return op(type, {x}, {{"axes", axes}, {"keepdims", keep}});
  }
  Graph& give(const std::string& name) { return graph.output(name, f32); }

  Graph graph;
  std::int64_t opset;

 private:
  std::string fresh(const std::string& stem) { return stem + std::to_string(count_++); }
  int count_ = 0;
};

inline Dims of_rank(std::size_t rank) { return Dims(rank, unknown_dim); }

}  // namespace ortwise::test
