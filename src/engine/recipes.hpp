#pragma once

#include <ortwise/candidate.hpp>
#include <ortwise/model.hpp>

#include "machine/runtime/runtime.hpp"
#include "support/os/scratch.hpp"

// Applying a candidate's recipe: its `before` passes, ONNX Runtime's optimiser, its `after` passes.
namespace ortwise::engine {

/// Throws bad_option if this build, this CPU, the providers or the model's format rule it out.
void expect_applicable(const Model& model, const Candidate& candidate);

/// Whether the call overrides a weight that the recipe has made constant, so that the recipe's
/// engine cannot take it.
[[nodiscard]] bool feeds_frozen_weight(const Model& model, const Recipe& recipe,
                                       const Inputs& inputs);

/// A model on its way through a recipe.
struct Staged {
  Model model;
  /// Holds its files, unless it is in memory or is still the original.
  std::optional<os::ScratchFolder> folder;
};

/// The model after `before` and ONNX Runtime's optimiser, as the `after` passes get it. It must be
/// loaded with optimisation off. The candidate is for the CPU, and has its runtime and threads.
/// Throws bad_option, bad_model or io.
[[nodiscard]] Staged between_stages(const Model& model, const Candidate& candidate);

/// The exact passes that change this model when each follows the others, in their order.
[[nodiscard]] Recipe exact_passes_for(const Model& model, const Candidate& candidate);

// For the rest of this folder. These take a specialised model, and also throw runtime::Failure.

/// In memory.
[[nodiscard]] Model after_first_stage(const Model& model, const Recipe& recipe);

struct Rewritten {
  Staged staged;
  /// To load it with.
  SessionSettings settings;
};

/// The whole recipe, for the CPU. With a `folder`, each step goes through files in it, which keeps
/// the weights out of memory. Without one, it uses memory where it can.
[[nodiscard]] Rewritten rewrite(runtime::Runtime& runtime, const Model& model,
                                const Candidate& candidate, const os::Path& folder = {});

/// Whether the entry is one of those with which ONNX Runtime writes a model.
[[nodiscard]] bool is_about_saving(const std::string& key);

}  // namespace ortwise::engine
