#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/graph.hpp"

namespace ortwise::graph {

/// Cuts smaller models from a model's main graph. Values go by their names, which they keep in
/// every cut; the views of them last as long as this does.
class Cuts {
 public:
  using Names = std::vector<std::string_view>;
  /// Places in `nodes()`, in ascending order.
  using Nodes = std::vector<std::size_t>;

  struct Step {
    const Node* node = nullptr;
    /// With the outer values that its subgraphs read, and without the omitted ones.
    Names inputs;
    Names outputs;
    /// It depends on weights alone, and gives none of the model's outputs.
    bool constant = false;

    [[nodiscard]] std::string_view op() const { return node->op; }
    [[nodiscard]] std::string_view name() const { return node->name; }
    [[nodiscard]] bool has_subgraph() const { return !node->subgraphs().empty(); }
  };

  /// An input or output of a cut. Without a type it keeps the model's declaration, if any.
  struct Edge {
    std::string_view name;
    DType dtype = DType::undefined;
    /// A negative size is dynamic.
    Shape shape;
  };

  /// The model must not be an .ort file.
  explicit Cuts(Model model);

  [[nodiscard]] const Model& model() const { return model_; }
  /// Each after those that it reads.
  [[nodiscard]] const std::vector<Step>& nodes() const { return nodes_; }
  [[nodiscard]] const Names& outputs() const { return outputs_; }
  [[nodiscard]] std::optional<std::size_t> producer(std::string_view value) const;
  [[nodiscard]] bool calls_function(const Step& step) const;
  /// What it reads, each once, and then those of its outputs that are used.
  [[nodiscard]] Names edges_of(const Step& step) const;
  /// Null unless the value is a constant.
  [[nodiscard]] const Weight* weight(std::string_view name) const;

  struct Cone {
    Nodes nodes;
    /// The values that it must be fed: the model's inputs, and those that `is_fed` chose.
    Names inputs;
  };
  /// What it takes to compute `outputs`, going back no further than the values that are fed.
  [[nodiscard]] Cone cone(const Names& outputs,
                          const std::function<bool(std::string_view)>& is_fed) const;

  /// A model of what lies between the edges of a cone, with the weights and functions that it uses.
  /// Metadata is left out, as a cut may be handed to others.
  [[nodiscard]] Model cut(const std::vector<Edge>& inputs, const std::vector<Edge>& outputs) const;

  /// The model with that If node replaced by one of its branches. Unset if it has no such branch.
  [[nodiscard]] std::optional<Model> with_branch(std::size_t node, bool condition) const;

 private:
  [[nodiscard]] bool is_weight(std::string_view name) const;

  Model model_;
  /// Never changed: each cut is made from a document of its own.
  Document document_;
  std::vector<Step> nodes_;
  Names outputs_;
  std::unordered_map<std::string_view, std::size_t> producers_;
};

}  // namespace ortwise::graph
