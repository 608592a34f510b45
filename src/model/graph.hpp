#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/rewriting.hpp"

namespace ortwise::model {

/// A model's main graph as nodes and the values between them, to cut smaller models from.
/// Its views point into the model's bytes, and last as long as it does.
class Graph {
 public:
  using Names = std::vector<std::string_view>;
  /// Places in `nodes()`, in ascending order.
  using Nodes = std::vector<std::size_t>;

  struct Node {
    onnx::Message message;
    /// With the outer values that its subgraphs read, and without the omitted ones.
    Names inputs;
    Names outputs;
    /// It depends on weights alone, and gives none of the model's outputs.
    bool constant = false;
    bool has_subgraph = false;

    [[nodiscard]] std::string_view op() const { return message.text(onnx::NodeProto::op_type); }
    [[nodiscard]] std::string_view name() const { return message.text(onnx::Rewritten::node_name); }
  };

  /// An input or output of a cut. Without a type it keeps the model's declaration, if any.
  struct Edge {
    std::string_view name;
    DType dtype = DType::undefined;
    /// A negative size is dynamic.
    Shape shape;
  };

  /// The model must not be an .ort file.
  explicit Graph(Model model);

  [[nodiscard]] const Model& model() const { return source_.model(); }
  /// Each after those that it reads, and otherwise in the file's order.
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const Names& outputs() const { return outputs_; }
  [[nodiscard]] std::optional<std::size_t> producer(std::string_view value) const;
  [[nodiscard]] bool calls_function(const Node& node) const;

  struct Cone {
    Nodes nodes;
    /// The values that it must be fed: the model's inputs, and those that `is_fed` chose.
    Names inputs;
  };
  /// What it takes to compute `outputs`, going back no further than the values that are fed.
  [[nodiscard]] Cone cone(const Names& outputs,
                          const std::function<bool(std::string_view)>& is_fed) const;

  /// A model of these nodes alone, with the weights and functions that they use.
  [[nodiscard]] Model cut(const Nodes& nodes, const std::vector<Edge>& inputs,
                          const std::vector<Edge>& outputs) const;

  /// The model with that If node replaced by one of its branches. Unset if names would clash.
  [[nodiscard]] std::optional<Model> with_branch(std::size_t node, bool condition) const;

 private:
  struct Weight {
    onnx::Field field;
    std::string_view bytes;
  };

  void read(onnx::Message graph);
  void sort_nodes();
  void mark_constants();
  [[nodiscard]] std::string declaration(const Edge& edge) const;
  [[nodiscard]] std::string model_around(std::string_view graph, const Nodes& nodes) const;

  onnx::Encoded source_;
  std::vector<Node> nodes_;
  Names outputs_;
  std::set<std::string_view> inputs_;
  std::unordered_map<std::string_view, std::size_t> producers_;
  std::unordered_map<std::string_view, Weight> weights_;
  /// Encoded ValueInfoProtos, of inputs, outputs and the values between.
  std::unordered_map<std::string_view, std::string_view> declarations_;
};

/// Calls `use` with each graph in the node's attributes.
void each_subgraph(onnx::Message node, const std::function<void(onnx::Message)>& use);
/// The names of a graph's own inputs, weights and node outputs.
[[nodiscard]] std::set<std::string_view> names_defined_in(onnx::Message graph);

}  // namespace ortwise::model
