#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <ortwise/model.hpp>

namespace ortwise::model {

/// For models that refuse the usual size: audio windows, strided convolutions.
inline constexpr std::int64_t larger_dynamic_size = 512;

struct Recipe {
  std::uint64_t seed = 0;
  /// For dynamic dimensions that nothing else settles; the batch is 1.
  std::int64_t dynamic_size = 64;
  /// Whole shapes by input name, or one size by the name of a dimension.
  std::map<std::string, Shape> shapes;
  /// Sizes by dimension name.
  std::map<std::string, std::int64_t> dimensions;
  /// For a decoder with a cache: one new token after `dynamic_size` earlier ones, rather than a
  /// prompt of that size after none.
  bool is_step = false;
};

struct Completed {
  /// The given inputs and the generated ones, in the model's order.
  Inputs inputs;
  std::vector<std::string> generated;
  /// Whether `dynamic_size` or the batch of 1 settled any dimension.
  bool guessed_shapes = false;
};

/// Generates the inputs that `given` lacks, sized to agree with those it has. The same recipe
/// gives the same values everywhere. Throws bad_input, as `check_inputs` does.
[[nodiscard]] Completed complete_inputs(const Model& model, const Inputs& given,
                                        const Recipe& recipe);

/// Whether it takes a cache of earlier tokens besides the new ones.
[[nodiscard]] bool has_cache(const Model& model);

/// Throws bad_input unless the name is an input's, or a dimension's and the shape is one size.
void expect_shape_name(const Model& model, const std::string& name, const Shape& shape);

/// Throws bad_input, with what was expected and what came, for an unknown, repeated or missing
/// name, or a wrong kind, type, rank or size. Initializers that the model lists as inputs may be
/// given too.
void check_inputs(const Model& model, const Inputs& inputs);

/// The declaration of that input. Throws bad_input with the names that there are.
[[nodiscard]] const ValueInfo& input_named(const Model& model, std::string_view name);

/// "float32[batch,3,?,224]"
[[nodiscard]] std::string signature_text(const ValueInfo& value);

}  // namespace ortwise::model
