#include "decide/judge/compare.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <fmt/core.h>

#include "graph/passes.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::decide {
namespace {

constexpr double share_tolerance = 0.02;
constexpr double floor_multiple = 3;
constexpr double widest_float_tolerance = 0.3;
constexpr double widest_noise = 2e-2;
constexpr double element_multiple = 100;
// From fp16's largest number on, a value stands for "never", and would swamp the norm.
constexpr double least_mask = 65504;

// Beside this, an element counts as small. The median keeps a few large ones from excusing the
// rest.
double typical_size(const Tensor& tensor) {
  std::vector<float> sizes;
  sizes.reserve(tensor.size());
  double energy = 0;
  for (std::size_t i = 0; i < tensor.size(); ++i) {
    const double size = std::abs(element_at(tensor, i));
    if (!(size < least_mask)) continue;
    sizes.push_back(static_cast<float>(size));
    energy += size * size;
  }
  if (energy == 0) return 1;
  const auto middle = sizes.begin() + (std::ssize(sizes) / 2);
  std::ranges::nth_element(sizes, middle);
  return std::min(std::sqrt(energy / static_cast<double>(sizes.size())),
                  std::max<double>(1, *middle));
}

// Pixels and audio samples are rounded floats, so the last step may differ. Labels and masks use
// the same types but few values, and must be equal.
bool is_rounded_signal(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype != DType::uint8 && dtype != DType::int16 && dtype != DType::uint16) return false;
  std::vector<bool> seen(65536);
  std::size_t distinct = 0;
  for (std::size_t i = 0; i < tensor.size() && distinct <= 32; ++i) {
    auto flag = seen[static_cast<std::uint16_t>(static_cast<int>(element_at(tensor, i)))];
    distinct += flag ? 0U : 1U;
    flag = true;
  }
  return distinct > 32;
}

// Sums the differences over the tensors of one output.
class Tally {
 public:
  explicit Tally(Rule rule) : rule_(rule) {}

  // Returns the fault, if there is one.
  std::string add(const Value& reference, const Value& answer) {
    if (reference.kind() != answer.kind() || reference.items().size() != answer.items().size()) {
      return "has another structure than the CPU's";
    }
    if (reference.kind() == ValueKind::tensor) return add(reference.tensor(), answer.tensor());
    for (std::size_t i = 0; i < reference.items().size(); ++i) {
      if (auto fault = add(reference.items()[i], answer.items()[i]); !fault.empty()) return fault;
    }
    return {};
  }

  [[nodiscard]] bool empty() const { return floats_ + others_ == 0; }

  [[nodiscard]] Distance distance() const {
    // Against all zeros there is no relative error, so the absolute one stands in.
    const double scale = energy_ > 0 ? energy_ : std::max(floats_, 1.0);
    const double error = std::sqrt(error_ / scale);
    return {std::isfinite(error) ? std::max(error, worst_mask_) : 1,
            different_ / std::max(others_, 1.0), worst_element_,
            std::sqrt(energy_ / std::max(floats_, 1.0))};
  }

 private:
  std::string add(const Tensor& reference, const Tensor& answer) {
    if (reference.dtype() != answer.dtype() || reference.shape() != answer.shape()) {
      return fmt::format("is {}{}, where the CPU gives {}{}", to_string(answer.dtype()),
                         shape_text(answer.shape()), to_string(reference.dtype()),
                         shape_text(reference.shape()));
    }
    if (is_floating(reference.dtype())) {
      return rule_ == Rule::strict ? add_strictly(reference, answer)
                                   : add_floats(reference, answer);
    }
    add_others(reference, answer);
    return {};
  }

  std::string add_floats(const Tensor& reference, const Tensor& answer) {
    for (std::size_t i = 0; i < reference.size(); ++i) {
      const double expected = element_at(reference, i);
      const double given = element_at(answer, i);
      if (std::isnan(expected) || (std::isinf(expected) && given == expected)) continue;
      if (!std::isfinite(given))
        return fmt::format("has {} where the CPU has {:g}", given, expected);
      if (std::isinf(expected)) continue;
      error_ += (given - expected) * (given - expected);
      energy_ += expected * expected;
      floats_ += 1;
    }
    return {};
  }

  std::string add_strictly(const Tensor& reference, const Tensor& answer) {
    const double typical = typical_size(reference);
    for (std::size_t i = 0; i < reference.size(); ++i) {
      const double expected = element_at(reference, i);
      const double given = element_at(answer, i);
      if (!std::isfinite(expected) || !std::isfinite(given)) {
        if (given == expected || (std::isnan(given) && std::isnan(expected))) continue;
        return fmt::format("has {:g} where the CPU has {:g}", given, expected);
      }
      const double difference = std::abs(given - expected);
      floats_ += 1;
      if (std::abs(expected) >= least_mask) {
        worst_mask_ = std::max(worst_mask_, difference / std::abs(expected));
        continue;
      }
      worst_element_ = std::max(worst_element_, difference / (std::abs(expected) + typical));
      error_ += difference * difference;
      energy_ += expected * expected;
    }
    return {};
  }

  void add_others(const Tensor& reference, const Tensor& answer) {
    const bool rounded = is_rounded_signal(reference);
    const std::size_t width = element_size(reference.dtype());
    const auto same = [&](std::size_t i) {
      if (rounded) return std::abs(element_at(reference, i) - element_at(answer, i)) <= 1;
      if (reference.dtype() == DType::string) {
        return reference.data<std::string>()[i] == answer.data<std::string>()[i];
      }
      return std::memcmp(&reference.bytes()[i * width], &answer.bytes()[i * width], width) == 0;
    };
    for (std::size_t i = 0; i < reference.size(); ++i) different_ += same(i) ? 0 : 1;
    others_ += static_cast<double>(reference.size());
  }

  Rule rule_;
  double worst_element_ = 0;
  double worst_mask_ = 0;
  double error_ = 0;
  double energy_ = 0;
  double floats_ = 0;
  double different_ = 0;
  double others_ = 0;
};

}  // namespace

Rule rule_for(const Recipe& recipe) {
  return graph::reduces_precision(recipe) ? Rule::strict : Rule::usual;
}

double Comparison::worst() const {
  double error = 0;
  for (const Distance& distance : distances) {
    error = std::max({error, distance.floats, distance.others});
  }
  return error;
}

Comparison compare(const ModelInfo& model, const std::vector<Value>& reference,
                   const std::vector<Value>& answer, Rule rule) {
  Comparison comparison;
  for (std::size_t i = 0; i < model.outputs.size(); ++i) {
    Tally tally(rule);
    const std::string fault = tally.add(reference.at(i), answer.at(i));
    if (!fault.empty() && comparison.fault.empty()) {
      comparison.fault = fmt::format("output '{}' {}", model.outputs[i].name, fault);
    }
    comparison.distances.push_back(fault.empty() ? tally.distance() : Distance{});
    comparison.has_evidence |= !tally.empty();
  }
  return comparison;
}

std::optional<std::string> objection(const ModelInfo& model, const Comparison& comparison,
                                     double base, const Distances& floors) {
  if (!comparison.fault.empty()) return comparison.fault;
  for (std::size_t i = 0; i < comparison.distances.size(); ++i) {
    const Distance& distance = comparison.distances[i];
    const Distance floor = i < floors.size() ? floors[i] : Distance{};
    const double float_limit =
        std::max(base, std::min(widest_float_tolerance, floor_multiple * floor.floats));
    if (distance.floats > float_limit) {
      return fmt::format("output '{}' differs from the CPU's by {:.2g}, where {:.2g} is allowed",
                         model.outputs[i].name, distance.floats, float_limit);
    }
    const double element_limit = std::min(widest_float_tolerance, element_multiple * base);
    if (distance.element > element_limit) {
      return fmt::format(
          "an element of output '{}' differs from the CPU's by {:.2g}, where {:.2g} is allowed",
          model.outputs[i].name, distance.element, element_limit);
    }
    const double share_limit = std::max(share_tolerance, floor_multiple * floor.others);
    if (distance.others > share_limit) {
      return fmt::format("{:.3g}% of output '{}' differs from the CPU's, where {:.3g}% may",
                         100 * distance.others, model.outputs[i].name, 100 * share_limit);
    }
  }
  return std::nullopt;
}

void discount_noise(Comparison& comparison, const Distances& noise) {
  for (std::size_t i = 0; i < std::min(noise.size(), comparison.distances.size()); ++i) {
    double& error = comparison.distances[i].floats;
    if (error <= std::min(widest_noise, floor_multiple * noise[i].floats)) error = 0;
  }
}

void judge_at_sizes(Comparison& comparison, const std::vector<double>& sizes) {
  for (std::size_t i = 0; i < std::min(sizes.size(), comparison.distances.size()); ++i) {
    Distance& distance = comparison.distances[i];
    if (distance.size > 0 && distance.size < sizes[i]) distance.floats *= distance.size / sizes[i];
  }
}

double least_tolerance_passed(const Comparison& comparison) {
  double least = 0;
  for (const Distance& distance : comparison.distances) {
    if (distance.others > 0 || distance.element > widest_float_tolerance) return 1;
    least = std::max({least, distance.floats, distance.element / element_multiple});
  }
  return comparison.fault.empty() ? least : 1;
}

void raise_to(Distances& worst, const Distances& seen) {
  worst.resize(std::max(worst.size(), seen.size()));
  for (std::size_t i = 0; i < seen.size(); ++i) {
    worst[i] = {std::max(worst[i].floats, seen[i].floats),
                std::max(worst[i].others, seen[i].others)};
  }
}

bool has_reduced_precision(const ModelInfo& model, bool provider_reduces) {
  return provider_reduces || model.precision == Precision::fp16 ||
         model.precision == Precision::bf16;
}

double base_tolerance(bool reduced_precision) { return reduced_precision ? 5e-2 : 1e-3; }

}  // namespace ortwise::decide
