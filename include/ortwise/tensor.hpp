#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ortwise {

/// Numbered as ONNX numbers them.
enum class DType {
  undefined = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  string = 8,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  complex64 = 14,
  complex128 = 15,
  bfloat16 = 16,
};

/// numpy's name for the type, such as "float32" or "bool".
std::string_view to_string(DType dtype);

template <class T>
constexpr DType dtype_of() {
  constexpr bool is_signed = std::is_signed_v<T>;
  if constexpr (std::is_same_v<T, std::string>) {
    return DType::string;
  } else if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::float32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::float64;
  } else {
    static_assert(std::is_integral_v<T>, "for other types, pass a DType and bytes");
    switch (sizeof(T)) {
      case 1: return is_signed ? DType::int8 : DType::uint8;
      case 2: return is_signed ? DType::int16 : DType::uint16;
      case 4: return is_signed ? DType::int32 : DType::uint32;
      default: return is_signed ? DType::int64 : DType::uint64;
    }
  }
}

/// Empty for a scalar.
using Shape = std::vector<std::int64_t>;

/// A dense, row-major array. Copies share the elements; `clone` does not.
/// The elements of a string tensor are `std::string`s.
class Tensor {
 public:
  Tensor() = default;

  /// Reads `values` in place, so they must outlive the tensor's use.
  template <class Values>
  static Tensor view(const Values& values, Shape shape) {
    const std::span elements(std::data(values), std::size(values));
    using Element = typename decltype(elements)::value_type;
    return view(dtype_of<Element>(), std::as_bytes(elements), std::move(shape));
  }
  static Tensor view(DType dtype, std::span<const std::byte> bytes, Shape shape);

  /// Takes the values over.
  template <class T>
  static Tensor from(std::vector<T> values, Shape shape) {
    auto owner = std::make_shared<std::vector<T>>(std::move(values));
    const auto bytes = std::as_writable_bytes(std::span(*owner));
    return adopt(dtype_of<T>(), bytes, std::move(shape), std::move(owner));
  }

  /// Uses `bytes` in place and keeps `owner` alive for as long as it does.
  static Tensor adopt(DType dtype, std::span<std::byte> bytes, Shape shape,
                      std::shared_ptr<void> owner);

  static Tensor zeros(DType dtype, Shape shape);

  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  /// The number of elements.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// True for an output that was left on the accelerator. Feed it to a run, or `clone` it to read.
  [[nodiscard]] bool on_device() const noexcept { return on_device_; }

  /// Throws unless T is the element type.
  template <class T>
  [[nodiscard]] std::span<const T> data() const {
    expect(dtype_of<T>());
    return {reinterpret_cast<const T*>(bytes().data()), size_};
  }
  /// Throws for a view, which is read-only.
  template <class T>
  [[nodiscard]] std::span<T> mutable_data() {
    expect(dtype_of<T>());
    return {reinterpret_cast<T*>(mutable_bytes().data()), size_};
  }
  [[nodiscard]] std::span<const std::byte> bytes() const;
  [[nodiscard]] std::span<std::byte> mutable_bytes();

  /// A writable copy in main memory.
  [[nodiscard]] Tensor clone() const;

 private:
  friend struct TensorAccess;

  void expect(DType wanted) const;

  DType dtype_ = DType::undefined;
  bool on_device_ = false;
  Shape shape_;
  std::size_t size_ = 0;
  std::byte* data_ = nullptr;
  std::shared_ptr<void> owner_;
};

}  // namespace ortwise
