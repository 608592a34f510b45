#pragma once

#include <map>
#include <optional>
#include <string>

#include <ortwise/model.hpp>

// Changed copies of a model that ortwise needs for itself, whatever the recipe. They throw
// bad_model if the model's files have changed.
namespace ortwise::graph {

/// A copy whose inputs are declared with these shapes. An .ort file stays as it is.
[[nodiscard]] Model with_input_shapes(const Model& model,
                                      const std::map<std::string, Shape>& shapes);

/// The model itself, or an equivalent copy if it has a GRU, LSTM or RNN with `layout = 1`. The CPU
/// provider refuses those, so nothing would notice that some other providers ignore the attribute.
[[nodiscard]] Model time_major(const Model& model);

/// A copy that loads in a fraction of the time and memory, since ONNX Runtime maps its weights from
/// the model's own file. Nothing watches that file, so it is for a few runs. The model itself if
/// that cannot be done.
[[nodiscard]] Model with_weights_in_place(const Model& model);

/// A copy in memory that names its data files by their real paths. Unset if none is behind a link.
[[nodiscard]] std::optional<Model> without_links(const Model& model);

/// A copy in which random operators give constants, so that two runs can be compared. Unset for an
/// .ort file.
[[nodiscard]] std::optional<Model> without_randomness(const Model& model);

}  // namespace ortwise::graph
