#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/inputs.hpp"

// The steps of `complete_inputs`.
namespace ortwise::model {

/// As `check_inputs`, but some may be missing.
void check_given(const Model& model, const Inputs& inputs);
/// Throws bad_input if the shape contradicts the declaration.
void check_shape(const ValueInfo& declared, const Shape& shape);

/// What an input is for, going by its name and declaration.
enum class Role { data, mask, lengths, sample_rate, state, setting, cache_switch };

/// One for each of the model's inputs.
[[nodiscard]] std::vector<Role> roles_of(const std::vector<ValueInfo>& inputs);

struct ChosenShapes {
  /// One for each of the model's inputs.
  std::vector<Shape> shapes;
  /// Whether that input's shape rests on `dynamic_size` or the batch of 1.
  std::vector<bool> guessed;
};

/// Fills in the shapes that `known`, which has a place for each input, lacks.
[[nodiscard]] ChosenShapes choose_shapes(const std::vector<ValueInfo>& inputs,
                                         const std::vector<Role>& roles,
                                         const std::vector<std::optional<Shape>>& known,
                                         const Recipe& recipe);

/// Whether the dimension counts the tokens in a decoder's cache.
[[nodiscard]] bool is_past(std::string_view dimension);

/// The axis that counts a batch's items; unset if there seems to be none.
[[nodiscard]] std::optional<std::size_t> batch_axis(const ValueInfo& input, Role role);

struct Filling {
  /// Every element's value; if unset, they are random.
  std::optional<std::int64_t> constant;
  /// Random integers lie below it.
  std::int64_t limit = 256;
  std::uint64_t seed = 0;
};

[[nodiscard]] Tensor generate_tensor(DType dtype, const Shape& shape, const Filling& filling);

}  // namespace ortwise::model
