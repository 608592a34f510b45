#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/base/tensors.hpp"

namespace ortwise {
namespace {

struct Half {
  Half() = default;
  explicit Half(double value) {
    const double magnitude = std::fabs(value);
    unsigned rest = 0x7C00;
    if (std::isnan(value)) {
      rest = 0x7E00;
    } else if (magnitude < 65520) {
      const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
      // A mantissa that rounds up to 2048 carries into the exponent.
      const auto mantissa = std::lrint(std::ldexp(magnitude, 10 - exponent));
      rest = static_cast<unsigned>(((exponent + 14) * 1024L) + mantissa);
    }
    bits = static_cast<std::uint16_t>(rest | (std::signbit(value) ? 0x8000U : 0U));
  }

  explicit operator double() const {
    const int exponent = (bits >> 10) & 31;
    const int mantissa = bits & 1023;
    double magnitude = std::ldexp(exponent > 0 ? mantissa + 1024 : mantissa * 2, exponent - 25);
    if (exponent == 31) {
      magnitude = mantissa == 0 ? std::numeric_limits<double>::infinity() : std::nan("");
    }
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }

  std::uint16_t bits = 0;
};

struct BrainFloat {
  BrainFloat() = default;
  explicit BrainFloat(double value) {
    const auto whole = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    const std::uint32_t rounded = whole + 0x7FFFU + ((whole >> 16U) & 1U);
    bits = std::isnan(value) ? 0x7FC0 : static_cast<std::uint16_t>(rounded >> 16U);
  }

  explicit operator double() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

  std::uint16_t bits = 0;
};

// Calls `use` with a value of the C++ type that stands for `dtype`.
template <class Use>
auto with_type(DType dtype, Use use) {
  switch (dtype) {
    case DType::float32: return use(float{});
    case DType::float64: return use(double{});
    case DType::float16: return use(Half{});
    case DType::bfloat16: return use(BrainFloat{});
    case DType::boolean:
    case DType::uint8: return use(std::uint8_t{});
    case DType::uint16: return use(std::uint16_t{});
    case DType::uint32: return use(std::uint32_t{});
    case DType::uint64: return use(std::uint64_t{});
    case DType::int8: return use(std::int8_t{});
    case DType::int16: return use(std::int16_t{});
    case DType::int32: return use(std::int32_t{});
    case DType::int64: return use(std::int64_t{});
    default:
      throw Error(ErrorCode::usage, fmt::format("cannot use {} as a number", to_string(dtype)),
                  "it is not a real, integer or boolean type", "use the tensor's bytes");
  }
}

}  // namespace

bool is_floating(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64 || dtype == DType::float16 ||
         dtype == DType::bfloat16;
}

bool is_integer(DType dtype) {
  return (dtype >= DType::uint8 && dtype <= DType::int64) || dtype == DType::uint32 ||
         dtype == DType::uint64;
}

double element_at(const Tensor& tensor, std::size_t index) {
  return with_type(tensor.dtype(), [&](auto element) {
    std::memcpy(static_cast<void*>(&element), &tensor.bytes()[index * sizeof element],
                sizeof element);
    return static_cast<double>(element);
  });
}

bool is_same_element(const Tensor& a, const Tensor& b, std::size_t index) {
  if (a.dtype() == DType::string) {
    return a.data<std::string>()[index] == b.data<std::string>()[index];
  }
  const std::size_t width = element_size(a.dtype());
  return std::memcmp(&a.bytes()[index * width], &b.bytes()[index * width], width) == 0;
}

void copy_element(const Tensor& from, Tensor& to, std::size_t index) {
  if (from.dtype() == DType::string) {
    to.mutable_data<std::string>()[index] = from.data<std::string>()[index];
    return;
  }
  const std::size_t width = element_size(from.dtype());
  std::memcpy(&to.mutable_bytes()[index * width], &from.bytes()[index * width], width);
}

bool is_constant(const Tensor& tensor) {
  if (tensor.size() < 2) return false;
  if (tensor.dtype() == DType::string) {
    const auto texts = tensor.data<std::string>();
    return std::ranges::adjacent_find(texts, std::not_equal_to()) == texts.end();
  }
  const auto bytes = tensor.bytes();
  const std::size_t width = element_size(tensor.dtype());
  return std::memcmp(bytes.data(), &bytes[width], bytes.size() - width) == 0;
}

void set_element(Tensor& tensor, std::size_t index, double value) {
  with_type(tensor.dtype(), [&](auto element) {
    element = static_cast<decltype(element)>(value);
    std::memcpy(&tensor.mutable_bytes()[index * sizeof element], &element, sizeof element);
  });
}

}  // namespace ortwise
