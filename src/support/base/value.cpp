#include <ortwise/value.hpp>

#include <algorithm>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/base/tensors.hpp"
#include "support/base/text.hpp"

namespace ortwise {

Value Value::sequence(std::vector<Value> items) {
  Value value;
  value.kind_ = ValueKind::sequence;
  value.items_ = std::move(items);
  return value;
}

Value Value::map(Tensor keys, Tensor values) {
  Value value = sequence({std::move(keys), std::move(values)});
  value.kind_ = ValueKind::map;
  return value;
}

const Tensor& Value::tensor() const {
  if (kind_ != ValueKind::tensor) {
    throw Error(ErrorCode::usage, "this value is not a tensor",
                "it is a sequence, a map or an absent optional",
                "take it with Outputs::value(), then use kind() and items()");
  }
  return tensor_;
}

const Value& Outputs::value(std::size_t index) const {
  if (index >= size()) {
    throw Error(ErrorCode::usage, fmt::format("there is no output {}", index),
                fmt::format("the model gave {}", size()), "count outputs from 0");
  }
  return (*values_)[index];
}

const std::string& Outputs::name(std::size_t index) const {
  static_cast<void>(value(index));
  return (*names_)[index];
}

const Value& Outputs::value(std::string_view name) const {
  const std::vector<std::string> none;
  const auto& names = names_ ? *names_ : none;
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw Error(ErrorCode::usage, fmt::format("there is no output '{}'", name),
                "the outputs are " + join(names), did_you_mean(name, names) + "use one of those");
  }
  return value(static_cast<std::size_t>(found - names.begin()));
}

void collect_tensors(const Value& value, std::vector<const Tensor*>& tensors) {
  if (value.kind() == ValueKind::tensor) tensors.push_back(&value.tensor());
  for (const Value& item : value.items()) collect_tensors(item, tensors);
}

Value clone(const Value& value) {
  if (value.kind() == ValueKind::none) return {};
  if (value.kind() == ValueKind::tensor) return value.tensor().clone();
  std::vector<Value> items;
  items.reserve(value.items().size());
  for (const Value& item : value.items()) items.push_back(clone(item));
  if (value.kind() == ValueKind::map) return Value::map(items[0].tensor(), items[1].tensor());
  return Value::sequence(std::move(items));
}

Inputs clone(const Inputs& inputs) {
  Inputs copy;
  for (const Input& input : inputs) copy.push_back({input.name, clone(input.value)});
  return copy;
}

std::string shapes_text(const Inputs& inputs) {
  std::vector<std::string> parts;
  for (const Input& input : inputs) {
    std::vector<const Tensor*> tensors;
    collect_tensors(input.value, tensors);
    std::string& part = parts.emplace_back(input.name);
    for (const Tensor* tensor : tensors) part += shape_text(tensor->shape());
  }
  std::ranges::sort(parts);
  return join(parts, " ");
}

}  // namespace ortwise
