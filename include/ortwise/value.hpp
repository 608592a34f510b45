#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ortwise/tensor.hpp>

namespace ortwise {

/// `none` is an optional value that is absent.
enum class ValueKind { none, tensor, sequence, map };

/// What a model takes or gives: nearly always a tensor.
class Value {
 public:
  Value() = default;
  Value(Tensor tensor) : kind_(ValueKind::tensor), tensor_(std::move(tensor)) {}
  static Value sequence(std::vector<Value> items);
  static Value map(Tensor keys, Tensor values);

  [[nodiscard]] ValueKind kind() const noexcept { return kind_; }
  /// Throws for any other kind.
  [[nodiscard]] const Tensor& tensor() const;
  /// A sequence's items; for a map, a tensor of keys and a tensor of values.
  [[nodiscard]] const std::vector<Value>& items() const noexcept { return items_; }

 private:
  friend struct TensorAccess;

  ValueKind kind_ = ValueKind::none;
  Tensor tensor_;
  std::vector<Value> items_;
};

struct Input {
  std::string name;
  Value value;
};

using Inputs = std::vector<Input>;

/// A run's results, in the model's order. Cheap to copy. They never change while the caller holds
/// them or one of their tensors, and they stay valid after the session has gone.
class Outputs {
 public:
  Outputs() = default;

  [[nodiscard]] std::size_t size() const noexcept { return values_ ? values_->size() : 0; }
  [[nodiscard]] const std::string& name(std::size_t index) const;

  [[nodiscard]] const Value& value(std::size_t index) const;
  [[nodiscard]] const Value& value(std::string_view name) const;

  const Tensor& operator[](std::size_t index) const { return value(index).tensor(); }
  const Tensor& operator[](std::string_view name) const { return value(name).tensor(); }

 private:
  friend struct TensorAccess;

  std::shared_ptr<const std::vector<std::string>> names_;
  std::shared_ptr<std::vector<Value>> values_;
};

}  // namespace ortwise
