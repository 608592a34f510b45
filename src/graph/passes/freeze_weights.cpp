#include "graph/match.hpp"

// Older exporters list every weight as an input with a default. ONNX Runtime must then expect it to
// be overridden, so it neither folds, fuses nor packs it.
namespace ortwise::graph {
namespace {

std::size_t freeze(Document& model, const PassContext& context) {
  expect_no_parameters(context);
  std::vector<Value*> defaults = model.main().inputs();
  std::erase_if(defaults, [](const Value* input) { return !input->weight; });
  for (Value* input : defaults) model.main().make_constant(input);
  return defaults.size();
}

}  // namespace

PassSpec freeze_weights_pass() {
  return {.name = "freeze-weights",
          .summary = "weights that are also listed as inputs become constants",
          .apply = freeze};
}

}  // namespace ortwise::graph
