#include <algorithm>
#include <array>

#include "model/outline.hpp"
#include "support/base/tensors.hpp"

namespace ortwise {

std::string_view to_string(Precision precision) {
  switch (precision) {
    case Precision::fp32: return "fp32";
    case Precision::fp16: return "fp16";
    case Precision::bf16: return "bf16";
    case Precision::int8: return "int8";
  }
  return "unknown";
}

namespace model {
namespace {

bool is_quantised(std::string_view op) {
  constexpr std::string_view contributed = "com.microsoft.";
  constexpr auto prefixes = std::to_array<std::string_view>(
      {"QuantizeLinear", "DequantizeLinear", "DynamicQuantize", "QLinear", "QOrdered", "QGemm",
       "QAttention", "QEmbedLayerNormalization", "QMoE", "ConvInteger", "MatMulInteger",
       "MatMulNBits", "MatMulBnb4", "MatMulFpQ4", "GatherBlockQuantized"});
  if (op.starts_with(contributed)) op.remove_prefix(contributed.size());
  return std::ranges::any_of(prefixes, [&](auto prefix) { return op.starts_with(prefix); });
}

// Floating-point elements, by width.
class Tally {
 public:
  void add(DType dtype, double count) {
    if (dtype == DType::float16) {
      fp16_ += count;
    } else if (dtype == DType::bfloat16) {
      bf16_ += count;
    } else if (is_floating(dtype)) {
      wide_ += count;
    }
  }

  [[nodiscard]] double total() const { return wide_ + fp16_ + bf16_; }

  [[nodiscard]] Precision bulk() const {
    if (wide_ >= std::max(fp16_, bf16_)) return Precision::fp32;
    return fp16_ >= bf16_ ? Precision::fp16 : Precision::bf16;
  }

 private:
  double wide_ = 0;
  double fp16_ = 0;
  double bf16_ = 0;
};

}  // namespace

Precision detect_precision(const Outline& outline) {
  for (const auto& [op, count] : outline.info.operators) {
    if (is_quantised(op)) return Precision::int8;
  }
  Tally weights;
  for (const Outline::Weight& weight : outline.weights) {
    weights.add(weight.dtype, static_cast<double>(outline.elements(weight)));
  }
  Tally inputs;
  for (const ValueInfo& input : outline.info.inputs) inputs.add(input.dtype, 1);
  // A few constants say little: Resize takes float32 scales in a model of any precision.
  constexpr double few = 16;
  if (weights.total() <= few && inputs.bulk() != Precision::fp32) return inputs.bulk();
  return weights.bulk();
}

}  // namespace model
}  // namespace ortwise
