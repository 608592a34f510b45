#include <algorithm>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "graph/layers.hpp"
#include "graph/passes.hpp"
#include "kernels/operators.hpp"
#include "support/base/text.hpp"

// Gives layers to ortwise's own operators. Each parameter is a layer's name, or "*" for all others,
// with its arithmetic. A layer that is not named stays with ONNX Runtime.
namespace ortwise::graph {
namespace {

using kernels::Arithmetic;

// Unset for "runtime".
std::optional<Arithmetic> arithmetic_named(const std::string& text) {
  const auto arithmetic = Arithmetic::parse(text);
  if (arithmetic || text == "runtime") return arithmetic;
  throw Error(ErrorCode::bad_option, fmt::format("unknown arithmetic '{}'", printable(text)),
              "the pass 'kernels' takes one for each layer",
              "give runtime, fp32, int16, or int16/32 to int16/256; add +winograd if you like");
}

// A layer of the model as written need not be one here: it may lie in a branch that a fixed shape
// has removed. So only a name that the model has nowhere is a mistake.
void expect_known_names(const PassContext& context, const std::vector<FoundLayer>& layers) {
  const std::string remedy = R"(name layers as 'ortwise tune --json' lists them, or "*" for all)";
  if (context.parameters.empty()) {
    throw Error(ErrorCode::bad_option, "the pass 'kernels' names no layer",
                "it changes only those in its parameters", remedy);
  }
  std::vector<std::string> names;
  std::ranges::transform(layers, std::back_inserter(names), &FoundLayer::name);
  std::optional<Document> original;
  for (const auto& parameter : context.parameters) {
    const std::string& name = parameter.first;
    if (name == "*" || std::ranges::count(names, name) > 0) continue;
    const std::string stem = name.substr(0, std::min(name.rfind('#'), name.rfind("/attention")));
    bool known = false;
    if (!original) original.emplace(context.original);
    original->each_graph([&](const Graph& graph) { known |= graph.find(stem) != nullptr; });
    if (known) continue;
    throw Error(ErrorCode::bad_option, fmt::format("unknown layer '{}'", printable(name)),
                "the model has no weights of that name", did_you_mean(name, names) + remedy);
  }
}

std::size_t use_kernels(Document& model, const PassContext& context) {
  const auto& given = context.parameters;
  if (kernels::instruction_set().empty()) {
    throw Error(ErrorCode::bad_option, "the pass 'kernels' cannot be applied",
                "ortwise's kernels need an x86-64 CPU with AVX2, on Linux or macOS",
                "leave the pass out, or tune the model on this machine");
  }
  for (const auto& [name, text] : given) static_cast<void>(arithmetic_named(text));
  const std::vector<FoundLayer> layers = find_layers(model, context.original);
  expect_known_names(context, layers);
  const auto made = replace_layers(model, layers, [&](std::size_t i) -> Value* {
    const FoundLayer& layer = layers[i];
    const auto choice = given.find(given.contains(layer.name) ? layer.name : "*");
    const auto arithmetic = choice != given.end() ? arithmetic_named(choice->second) : std::nullopt;
    if (!arithmetic) return nullptr;
    return layer.output->graph->add_weight(layer.name + "/packed", layer.pack(*arithmetic));
  });
  return made.size() - std::ranges::count(made, nullptr);
}

bool has_int16(const Pass& pass) {
  return std::ranges::any_of(pass.parameters, [](const auto& parameter) {
    return arithmetic_named(parameter.second).value_or(Arithmetic{}).block != 0;
  });
}

}  // namespace

PassSpec own_kernels_pass() {
  return {.name = "kernels",
          .stage = Stage::after,
          .summary = "matrix products, convolutions and attention run on ortwise's own kernels",
          .apply = use_kernels,
          .reduces_precision = has_int16};
}

}  // namespace ortwise::graph
