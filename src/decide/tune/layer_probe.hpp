#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "decide/tune/layer_choice.hpp"
#include "engine/profiled_session.hpp"
#include "engine/recipes.hpp"
#include "graph/layers.hpp"

namespace ortwise::tuning {

/// A model in which each layer can take any form, from one run to the next, beside the model as
/// ONNX Runtime runs it. The packed weights are inputs, and they say which arithmetic to use.
/// Both also give the values that a saturated output would hide. Throws Error or runtime::Failure.
class LayerProbe {
 public:
  /// The candidate is for the CPU, and its recipe is exact.
  LayerProbe(const Model& model, const Candidate& candidate);

  [[nodiscard]] bool empty() const { return found_.empty(); }
  /// With the added outputs.
  [[nodiscard]] const ModelInfo& info() const { return info_; }

  /// Times all forms in turns, for about that long. Call it once, before the others.
  const std::vector<TimedLayer>& time(const Inputs& inputs, double ms);

  std::vector<Value> run_unchanged(const Inputs& inputs) { return unchanged_->run(inputs); }
  /// A layer that stays with ONNX Runtime is run in fp32.
  std::vector<Value> run(Inputs inputs, const Forms& forms);

 private:
  void list_forms();

  engine::Staged staged_;
  graph::Document document_;
  ModelInfo info_;
  std::vector<graph::FoundLayer> found_;
  std::vector<TimedLayer> layers_;
  std::vector<std::string> input_names_;
  /// By layer and form.
  std::map<std::pair<std::size_t, std::size_t>, Tensor> packed_;
  std::optional<engine::ProfiledSession> unchanged_;
  std::optional<engine::ProfiledSession> changed_;
};

}  // namespace ortwise::tuning
