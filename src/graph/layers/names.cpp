#include <map>

#include <fmt/core.h>

#include "graph/layers.hpp"
#include "graph/match.hpp"

// ONNX Runtime gives the weights that it changes new names, which differ between releases. What
// survives is the old name inside the new one, or the name of a value that the layer gave.
namespace ortwise::graph {
namespace {

class Origins {
 public:
  explicit Origins(const Model& original) {
    Document model(original);
    model.each_graph([&](Graph& graph) {
      for (const Node* node : graph.nodes()) trace(*node);
    });
  }

  /// The original weights that a weight, a value or a node of that name comes from; else empty.
  [[nodiscard]] std::string find(std::string_view name) const {
    // Such as "ConvBnFusion_W_conv1" and "relu1_nchwc".
    if (const auto mark = name.rfind("Fusion_W_"); mark != std::string_view::npos)
      name.remove_prefix(mark + 9);
    for (; !name.empty(); name = name.substr(0, name.find_last_of("_/") + 1)) {
      if (name.ends_with('_') || name.ends_with('/')) name.remove_suffix(1);
      if (const auto found = origins_.find(name); found != origins_.end())
        return found->second.weight;
    }
    return "";
  }

 private:
  struct Origin {
    std::string weight;
    std::size_t distance = 0;
  };

  // Each value comes from the nearest layer before it.
  void trace(const Node& node) {
    std::optional<Origin> nearest;
    const bool is_layer =
        node.is("MatMul") || node.is("Gemm") || node.is("Conv") || node.is("ConvTranspose");
    if (const Value* weight = source(node.input(1));
        is_layer && weight != nullptr && weight->weight) {
      nearest = origins_[weight->name] = {weight->name};
    }
    for (const Value* input : node.inputs) {
      const auto found = input != nullptr ? origins_.find(input->name) : origins_.end();
      if (found != origins_.end() && (!nearest || found->second.distance < nearest->distance)) {
        nearest = {found->second.weight, found->second.distance + 1};
      }
    }
    if (nearest && node.output() != nullptr) origins_[node.output()->name] = *nearest;
  }

  std::map<std::string, Origin, std::less<>> origins_;
};

}  // namespace

void name_layers(std::vector<FoundLayer>& layers, const Model& original) {
  const Origins origins(original);
  std::map<std::string, int> uses;
  for (FoundLayer& layer : layers) {
    const Node& node = *layer.nodes[0];
    std::string name;
    if (!layer.attention) name = origins.find(source(node.input(1))->name);
    if (name.empty() && node.domain == "com.microsoft.nchwc") name = origins.find(node.name);
    if (name.empty()) name = origins.find(node.output()->name);
    if (name.empty()) name = node.output()->name;
    if (layer.attention) name += "/attention";
    const int use = ++uses[name];
    layer.name = use == 1 ? name : fmt::format("{}#{}", name, use);
  }
}

}  // namespace ortwise::graph
