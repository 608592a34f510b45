#pragma once

#include <ortwise/candidate.hpp>
#include <ortwise/model.hpp>

namespace ortwise::engine {

struct Specialised {
  Model model;
  Candidate candidate;
};

/// What ONNX Runtime is to load once the candidate's variant and shapes are applied.
[[nodiscard]] Specialised specialise(const Model& model, Candidate candidate);

/// False if the candidate is fixed to other shapes than the inputs have.
[[nodiscard]] bool accepts(const Candidate& candidate, const Inputs& inputs);

/// Opens a variant. Throws bad_model unless it takes and gives what `model` does.
[[nodiscard]] Model open_variant(const Model& model, const std::filesystem::path& file);

}  // namespace ortwise::engine
