#pragma once

#include <ortwise/candidate.hpp>
#include <ortwise/model.hpp>

#include "engine/mapped_weights.hpp"
#include "machine/runtime/runtime.hpp"
#include "support/os/scratch.hpp"
#include "support/store/records.hpp"

// Ways to turn a model into an ONNX Runtime session. All throw runtime::Failure.
namespace ortwise::engine {

using OwnedSession = runtime::Owned<OrtSession>;

/// Whether a session from `load_model` has its own copy of all external data, and maps none.
[[nodiscard]] bool copies_external_data(const Model& model);

[[nodiscard]] OwnedSession load_model(runtime::Runtime& runtime, const Model& model,
                                      OrtSessionOptions* options);

struct Loaded {
  OwnedSession session;
  MappedWeights weights;
  bool warm = false;
  /// Where the session may still have files mapped. It must outlive the session.
  std::optional<os::ScratchFolder> scratch;
};

/// Whether the store has an optimised model for the CPU candidate, sound or not.
[[nodiscard]] bool is_stored(const Model& model, const Candidate& candidate,
                             const store::Cache& cache);

/// For the CPU alone: loads the stored optimised model if there is one, and otherwise stores one.
/// That includes the recipe. Whatever goes wrong with the store, it is made without it instead.
[[nodiscard]] Loaded load_through_store(runtime::Runtime& runtime, const Model& model,
                                        const Candidate& candidate, const store::Cache& cache);

}  // namespace ortwise::engine
