#pragma once

#include <optional>

#include <ortwise/model.hpp>

// Copies of a model that show in a trial what made-up inputs cannot be relied on to. Each is unset
// if it would be the model itself. The model must not be an .ort file.
namespace ortwise::graph {

/// Every NonZero, Compress and NonMaxSuppression gives an empty result, as on a blank picture.
[[nodiscard]] std::optional<Model> finding_nothing(const Model& model);

/// What its last Softmax, Sigmoid and their like read is among its outputs.
[[nodiscard]] std::optional<Model> showing_what_saturates(const Model& model);

}  // namespace ortwise::graph
