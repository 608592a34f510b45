#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "model/generation.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::model {
namespace {

// SplitMix64, with its own mappings: the standard's distributions differ between libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t below(std::uint64_t limit) { return next() % limit; }
  /// In [-1, 1), and exact in float32.
  float signed_unit() { return (static_cast<float>(next() >> 40U) * 0x1p-23F) - 1; }

 private:
  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t state_;
};

// The largest value that generation puts into that type.
std::int64_t largest(DType dtype) {
  switch (dtype) {
    case DType::boolean: return 1;
    case DType::int8: return std::numeric_limits<std::int8_t>::max();
    case DType::uint8: return std::numeric_limits<std::uint8_t>::max();
    case DType::int16: return std::numeric_limits<std::int16_t>::max();
    case DType::uint16: return std::numeric_limits<std::uint16_t>::max();
    default: return std::numeric_limits<std::int32_t>::max();
  }
}

void fill_words(Tensor& tensor, Random& random) {
  constexpr auto words = std::to_array<std::string_view>(
      {"the", "cat", "river", "seven", "green", "runs", "under", "light"});
  for (std::string& text : tensor.mutable_data<std::string>()) {
    text = words.at(random.below(words.size()));
  }
}

// Every 8-bit float is a sign and a magnitude, and is finite and under 1 below this magnitude.
void fill_small_floats(Tensor& tensor, Random& random) {
  constexpr std::uint64_t one = 0x38;
  for (std::byte& element : tensor.mutable_bytes()) {
    // Never a negative zero, which some of these types use for NaN.
    const std::uint64_t magnitude = 1 + random.below(one - 1);
    element = static_cast<std::byte>(magnitude | (random.below(2) << 7U));
  }
}

template <class Real>
void fill_reals(Tensor& tensor, Random& random) {
  const std::span<std::byte> bytes = tensor.mutable_bytes();
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Real)) {
    const Real value = random.signed_unit();
    std::memcpy(&bytes[at], &value, sizeof value);
  }
}

template <class Next>
void fill_numbers(Tensor& tensor, Next next) {
  for (std::size_t i = 0; i < tensor.size(); ++i)
    set_element(tensor, i, static_cast<double>(next()));
}

}  // namespace

Tensor generate_tensor(DType dtype, const Shape& shape, const Filling& filling) {
  Tensor tensor = Tensor::zeros(dtype, shape);
  Random random(filling.seed);
  const bool is_whole = is_integer(dtype) || dtype == DType::boolean;
  if (filling.constant == 0) return tensor;
  if (filling.constant && (is_whole || is_floating(dtype))) {
    fill_numbers(tensor, [&] { return std::min(*filling.constant, largest(dtype)); });
  } else if (is_whole) {
    const auto limit = static_cast<std::uint64_t>(std::min(filling.limit, largest(dtype) + 1));
    fill_numbers(tensor, [&] { return random.below(limit); });
  } else if (dtype == DType::float32 || dtype == DType::complex64) {
    fill_reals<float>(tensor, random);
  } else if (dtype == DType::float64 || dtype == DType::complex128) {
    fill_reals<double>(tensor, random);
  } else if (is_floating(dtype)) {
    fill_numbers(tensor, [&] { return random.signed_unit(); });
  } else if (dtype == DType::string) {
    fill_words(tensor, random);
  } else {
    fill_small_floats(tensor, random);
  }
  return tensor;
}

}  // namespace ortwise::model
