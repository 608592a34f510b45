#include "engine/specialise.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "graph/copies.hpp"
#include "model/inputs.hpp"
#include "model/model.hpp"
#include "support/base/text.hpp"

namespace ortwise::engine {
namespace {

std::string types_text(const std::vector<ValueInfo>& values) {
  std::vector<std::string> parts;
  parts.reserve(values.size());
  for (const ValueInfo& value : values) parts.push_back(value.name + ' ' + value.type);
  std::ranges::sort(parts);
  return join(parts);
}

// False if a dynamic dimension has no name, or one name would need two sizes.
bool fix_by_name(const Model& model, const std::map<std::string, Shape>& shapes,
                 std::map<std::string, std::int64_t>& sizes) {
  for (const auto& [name, shape] : shapes) {
    const auto& declared = model::input_named(model, name).shape;
    if (!declared || declared->size() != shape.size()) return false;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const Dimension& dimension = (*declared)[i];
      if (dimension.size >= 0) continue;
      if (dimension.name.empty()) return false;
      if (sizes.emplace(dimension.name, shape[i]).first->second != shape[i]) return false;
    }
  }
  return true;
}

}  // namespace

bool accepts(const Candidate& candidate, const Inputs& inputs) {
  return std::ranges::all_of(candidate.shapes, [&](const auto& fixed) {
    const auto input = std::ranges::find(inputs, fixed.first, &Input::name);
    return input != inputs.end() && input->value.kind() == ValueKind::tensor &&
           input->value.tensor().shape() == fixed.second;
  });
}

Model open_variant(const Model& model, const std::filesystem::path& file) {
  Model variant = Model::open(file);
  const auto signature = [](const ModelInfo& info) {
    return fmt::format("({}) to ({})", types_text(info.inputs), types_text(info.outputs));
  };
  if (signature(variant.info()) != signature(model.info())) {
    throw Error(ErrorCode::bad_model,
                fmt::format("{} cannot stand in for {}", file.string(), model.impl().display_name),
                fmt::format("it maps {}, and the model {}", signature(variant.info()),
                            signature(model.info())),
                "convert the model again, keeping its inputs' and outputs' names and types");
  }
  return variant;
}

Specialised specialise(const Model& model, Candidate candidate) {
  Specialised result{model, std::move(candidate)};
  if (!result.candidate.variant.empty()) {
    result.model = open_variant(model, result.candidate.variant);
    // Then `model` is the copy that answers are compared on, and its stand-in must be one too.
    if (model::is_random(result.model) && !model::is_random(model)) {
      result.model = graph::without_randomness(result.model).value_or(result.model);
    }
  }
  result.model = graph::time_major(result.model);
  // Names cost nothing; the other way needs a copy of the model in memory.
  auto sizes = result.candidate.settings.fixed_dimensions;
  if (fix_by_name(result.model, result.candidate.shapes, sizes)) {
    result.candidate.settings.fixed_dimensions = std::move(sizes);
  } else {
    result.model = graph::with_input_shapes(result.model, result.candidate.shapes);
  }
  return result;
}

}  // namespace ortwise::engine
