#include "graph/variations.hpp"

#include <algorithm>

#include "graph/match.hpp"
#include "graph/sensitivity.hpp"

namespace ortwise::graph {

std::optional<Model> finding_nothing(const Model& model) {
  constexpr std::array searches{"NonZero", "Compress", "NonMaxSuppression"};
  const auto& operators = model.info().operators;
  if (std::ranges::none_of(searches, [&](const char* op) { return operators.contains(op); })) {
    return std::nullopt;
  }
  Document document(model);
  const std::size_t changes = rewrite(document, [&](Graph& graph, Node& node) -> Value* {
    if (std::ranges::none_of(searches, [&](const char* op) { return node.is(op); })) return nullptr;
    if (node.output()->is_output && node.output()->readers.empty()) return nullptr;
    const std::int64_t axis = node.is("NonZero") ? 1 : node.integer("axis", 0);
    return add_slice(graph, node.output(), {0}, {0}, {axis});
  });
  return changes > 0 ? std::optional(document.to_model()) : std::nullopt;
}

std::optional<Model> showing_what_saturates(const Model& model) {
  Document document(model);
  const std::vector<Value*> hidden = values_before_saturation(document.main());
  if (hidden.empty()) return std::nullopt;
  for (Value* value : hidden) document.main().add_output(value);
  return document.to_model();
}

}  // namespace ortwise::graph
