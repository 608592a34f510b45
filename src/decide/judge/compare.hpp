#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ortwise/model.hpp>
#include <ortwise/recipe.hpp>

namespace ortwise::decide {

/// How floats are judged.
enum class Rule {
  /// By their relative L2 error. The CPU's own noise may widen the tolerance.
  usual,
  /// For arithmetic of ortwise's own choosing. Each element is judged too, mask values stay out of
  /// the norm, NaN and infinity must be in the same places, and only the CPU's noise on that same
  /// input excuses an error.
  strict,
};

/// Below this tolerance, no recipe that reduces precision is offered, or taken from a plan.
inline constexpr double least_tolerance_for_reduced_recipe = 1e-4;

/// Strict if it reduces precision.
[[nodiscard]] Rule rule_for(const Recipe& recipe);

/// How far one output is from the reference's.
struct Distance {
  /// Relative L2 error over its floats.
  double floats = 0;
  /// The share of its other elements that differ.
  double others = 0;
  /// Under the strict rule, the worst `|got - want| / (|want| + s)`, where `s` is a typical size.
  double element = 0;
  /// The root mean square of the reference's floats.
  double size = 0;
};

/// One per output.
using Distances = std::vector<Distance>;

struct Comparison {
  /// A difference that no tolerance covers: in shape or type, or a new NaN or infinity.
  std::string fault;
  Distances distances;
  /// False if every output was empty, which verifies nothing.
  bool has_evidence = false;

  [[nodiscard]] double worst() const;
};

[[nodiscard]] Comparison compare(const ModelInfo& model, const std::vector<Value>& reference,
                                 const std::vector<Value>& answer, Rule rule = Rule::usual);

/// Why the answer is wrong; unset if it is right. `floors` is the CPU's own noise, or empty.
[[nodiscard]] std::optional<std::string> objection(const ModelInfo& model,
                                                   const Comparison& comparison, double base,
                                                   const Distances& floors);

/// Takes an output's relative error as none where it is within a few times the CPU's own on
/// that input. A sigmoid that says 1e-7 everywhere has about two right digits in ONNX Runtime
/// itself, so it says nothing of a candidate. Each element is still judged.
void discount_noise(Comparison& comparison, const Distances& noise);

/// Takes each output's error relative to at least that size. Generated inputs often leave a model
/// nearly silent, and its error is then better held against what real inputs make it say.
void judge_at_sizes(Comparison& comparison, const std::vector<double>& sizes);

/// The smallest tolerance within which its floats are right by the strict rule. 1 if it has a
/// fault, or if anything else differs.
[[nodiscard]] double least_tolerance_passed(const Comparison& comparison);

/// Raises each of `worst` to at least `seen`.
void raise_to(Distances& worst, const Distances& seen);

[[nodiscard]] bool has_reduced_precision(const ModelInfo& model, bool provider_reduces);
[[nodiscard]] double base_tolerance(bool reduced_precision);

}  // namespace ortwise::decide
