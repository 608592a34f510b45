#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <ortwise/tensor.hpp>
#include <ortwise/value.hpp>

namespace ortwise {

/// Bytes per element in memory; 0 for a type that a Tensor cannot hold.
[[nodiscard]] std::size_t element_size(DType dtype);
/// float16, bfloat16, float32 or float64.
[[nodiscard]] bool is_floating(DType dtype);
[[nodiscard]] bool is_integer(DType dtype);

/// Throws bad_input for a negative dimension or a size that overflows.
[[nodiscard]] std::size_t element_count(const Shape& shape);
/// "[1,3,224,224]"
[[nodiscard]] std::string shape_text(const Shape& shape);

/// "input_ids[1,16] mask[1,16]", in order of name.
[[nodiscard]] std::string shapes_text(const Inputs& inputs);
[[nodiscard]] Inputs clone(const Inputs& inputs);

/// An element of a floating, integer or boolean tensor.
[[nodiscard]] double element_at(const Tensor& tensor, std::size_t index);
/// `value` must fit the type; floats round to nearest.
void set_element(Tensor& tensor, std::size_t index, double value);

/// Bit for bit. These take tensors of one type.
[[nodiscard]] bool is_same_element(const Tensor& a, const Tensor& b, std::size_t index);
void copy_element(const Tensor& from, Tensor& to, std::size_t index);
/// Whether it has several elements, and all are the same.
[[nodiscard]] bool is_constant(const Tensor& tensor);

/// Appends the tensors in `value`, depth first.
void collect_tensors(const Value& value, std::vector<const Tensor*>& tensors);
[[nodiscard]] Value clone(const Value& value);

/// What owns a tensor that lies on an accelerator.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
  [[nodiscard]] virtual Tensor download() const = 0;
};

/// The library's way into the public value types.
struct TensorAccess {
  /// Trusts its arguments. For a device tensor, `owner` points to a DeviceMemory.
  static Tensor make(DType dtype, Shape shape, std::size_t size, void* data,
                     std::shared_ptr<void> owner, bool on_device = false) {
    Tensor tensor;
    tensor.dtype_ = dtype;
    tensor.on_device_ = on_device;
    tensor.shape_ = std::move(shape);
    tensor.size_ = size;
    tensor.data_ = static_cast<std::byte*>(data);
    tensor.owner_ = std::move(owner);
    return tensor;
  }
  static void* data(const Tensor& tensor) { return tensor.data_; }
  static const std::shared_ptr<void>& owner(const Tensor& tensor) { return tensor.owner_; }
  static Tensor& tensor(Value& value) { return value.tensor_; }

  static Outputs outputs(std::shared_ptr<const std::vector<std::string>> names,
                         std::vector<Value> values) {
    Outputs outputs;
    outputs.names_ = std::move(names);
    outputs.values_ = std::make_shared<std::vector<Value>>(std::move(values));
    return outputs;
  }
  static Outputs with_values(const Outputs& like, std::vector<Value> values) {
    return outputs(like.names_, std::move(values));
  }
  static const std::shared_ptr<std::vector<Value>>& values(const Outputs& outputs) {
    return outputs.values_;
  }
};

}  // namespace ortwise
