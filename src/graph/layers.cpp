#include "graph/layers.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "graph/match.hpp"
#include "kernels/operators.hpp"

namespace ortwise::graph {
namespace {

Value* add_operator(Graph& graph, const FoundLayer& layer, Value* packed) {
  std::vector<Value*> inputs = layer.inputs;
  inputs.insert(inputs.begin() + 1, packed);
  const std::string domain(kernels::domain);
  if (!layer.attention) {
    return graph.add(
        "Convolution", inputs,
        {{"integers", layer.convolution.integers()}, {"reals", layer.convolution.reals()}}, domain);
  }
  const auto& [q, k, v, output] = layer.attention->orders;
  return graph.add("Attention", inputs,
                   {{"scale", std::vector{layer.attention->scale}},
                    {"q_order", q},
                    {"k_order", k},
                    {"v_order", v},
                    {"output_order", output}},
                   domain);
}

}  // namespace

std::vector<kernels::Index> multiples(kernels::Index count, kernels::Index step) {
  std::vector<kernels::Index> list(count);
  for (kernels::Index i = 0; i < count; ++i) list[i] = i * step;
  return list;
}

bool FoundLayer::admits(kernels::Arithmetic arithmetic) const {
  return !arithmetic.winograd || (!attention && kernels::admits_winograd(convolution));
}

Tensor FoundLayer::pack(kernels::Arithmetic arithmetic) const {
  std::vector<float> words = attention ? kernels::pack_attention(arithmetic)
                                       : kernels::pack(convolution, weights, arithmetic);
  const Shape shape{std::ssize(words)};
  return Tensor::from(std::move(words), shape);
}

std::vector<FoundLayer> find_layers(Document& model, const Model& original) {
  std::vector<Node*> nodes;
  model.each_graph([&](Graph& graph) {
    if (graph.opset() >= 7) std::ranges::copy(graph.nodes(), std::back_inserter(nodes));
  });
  std::vector<FoundLayer> layers;
  Claimed claimed;
  for (const auto match : {match_attention, match_product, match_convolution}) {
    for (Node* node : nodes) {
      auto layer = node->output() != nullptr ? match(*node) : std::nullopt;
      if (!layer || (!layer->attention && !kernels::is_in_range(layer->convolution)) ||
          std::ranges::any_of(layer->nodes, [&](Node* n) { return claimed.contains(n); })) {
        continue;
      }
      if (!layer->attention) fuse_following(*layer, claimed);
      claimed.insert(layer->nodes.begin(), layer->nodes.end());
      layers.push_back(std::move(*layer));
    }
  }
  for (FoundLayer& layer : layers) {
    if (!layer.attention) fuse_preceding(layer, claimed);
  }
  std::map<const Node*, std::size_t> places;
  for (const Node* node : nodes) places.emplace(node, places.size());
  std::ranges::sort(
      layers, {}, [&](const FoundLayer& layer) { return places[source(layer.output)->producer]; });
  name_layers(layers, original);
  return layers;
}

std::vector<Node*> replace_layers(Document& model, const std::vector<FoundLayer>& layers,
                                  const std::function<Value*(std::size_t)>& packed) {
  std::vector<Node*> made(layers.size());
  // From the last, so that each new node already reads its inputs when those are replaced.
  for (std::size_t i = layers.size(); i-- > 0;) {
    Value* weights = packed(i);
    if (weights == nullptr) continue;
    model.import(std::string(kernels::domain), 1);
    Graph& graph = *layers[i].output->graph;
    Value* output = add_operator(graph, layers[i], weights);
    made[i] = output->producer;
    graph.replace(layers[i].output, output);
  }
  return made;
}

}  // namespace ortwise::graph
