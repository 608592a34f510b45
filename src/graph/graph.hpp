#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include <ortwise/model.hpp>

// A model that can be changed. Whatever a file says that these types have no field for is kept in
// their `rest`, and written back as it was.
namespace ortwise::graph {

class Graph;
struct Node;

/// A constant tensor. Its elements stay in their file until they are asked for. Cheap to copy.
class Weight {
 public:
  Weight(Tensor tensor);  // NOLINT(google-explicit-constructor)

  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Shape& shape() const;
  /// Mapped where it can be, so not to be written to. Throws bad_model for a type that Tensor lacks.
  [[nodiscard]] Tensor tensor() const;

  struct Source;
  explicit Weight(std::shared_ptr<const Source> source) : source_(std::move(source)) {}
  [[nodiscard]] const Source& source() const { return *source_; }

 private:
  std::shared_ptr<const Source> source_;
};

/// What nodes read and write. A subgraph's nodes point straight at the outer values that they read.
struct Value {
  std::string name;
  /// Of a tensor, as far as the file declares them.
  DType dtype = DType::undefined;
  std::optional<std::vector<Dimension>> shape;
  /// For an input, this is only its default.
  std::optional<Weight> weight;
  std::string rest;

  // Graph keeps these up to date.
  Graph* graph = nullptr;
  Node* producer = nullptr;
  /// Once for each time that they read it, those in subgraphs included.
  std::vector<Node*> readers;
  bool is_input = false;
  /// Of its own graph or of a subgraph.
  bool is_output = false;
};

struct Attribute {
  using Content = std::variant<std::monostate, std::int64_t, float, std::string, Shape,
                               std::vector<float>, Weight, std::shared_ptr<Graph>>;
  std::string name;
  /// Empty for other kinds, and for a reference to a function's attribute.
  Content content;
  std::string rest;
};

struct Node {
  std::string op;
  /// Empty for the default one.
  std::string domain;
  std::string name;
  /// Null where one is left out. Change them through Graph.
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  std::vector<Attribute> attributes;
  std::string rest;
  /// Null once it has been removed.
  Graph* graph = nullptr;

  [[nodiscard]] bool is(std::string_view type, std::string_view in_domain = "") const {
    return op == type && domain == in_domain;
  }
  /// Null if it is left out.
  [[nodiscard]] Value* input(std::size_t i) const { return i < inputs.size() ? inputs[i] : nullptr; }
  [[nodiscard]] Value* output() const { return outputs.empty() ? nullptr : outputs[0]; }

  [[nodiscard]] const Attribute* attribute(std::string_view key) const;
  template <class T>
  [[nodiscard]] T get(std::string_view key, T otherwise) const {
    const Attribute* found = attribute(key);
    const T* content = found != nullptr ? std::get_if<T>(&found->content) : nullptr;
    return content != nullptr ? *content : otherwise;
  }
  [[nodiscard]] std::int64_t integer(std::string_view key, std::int64_t otherwise) const {
    return get(key, otherwise);
  }
  void set(std::string_view key, Attribute::Content content);
  void unset(std::string_view key);
};

/// The main graph, a subgraph, or a function's body. Pointers to its nodes and values stay valid
/// for as long as it lives, even to removed ones.
class Graph {
 public:
  /// Each after those that it reads, and otherwise in the order in which they came.
  [[nodiscard]] std::vector<Node*> nodes() const;
  [[nodiscard]] const std::vector<Value*>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Value*>& outputs() const { return outputs_; }
  /// Here or in an outer graph; null if there is none.
  [[nodiscard]] Value* find(std::string_view name) const;
  /// The version of a domain where this graph stands; 0 if it is not imported.
  [[nodiscard]] std::int64_t opset(std::string_view domain = "") const;

  /// Adds a node with one new output, and gives that output.
  Value* add(std::string op, std::vector<Value*> inputs, std::vector<Attribute> attributes = {},
             std::string domain = "");
  /// Its name starts with `stem`, and is used nowhere else in the model.
  Value* add_weight(std::string_view stem, Weight weight);

  void set_input(Node& node, std::size_t i, Value* value);
  /// Gives `old`'s readers, and its place among the outputs, to `with`. The names of the model's
  /// inputs and outputs never change. A `with` that `add` made takes over `old`'s name and type.
  /// What then leads to no output is removed, so use lists are exact for the next match.
  void replace(Value* old, Value* with);

 private:
  std::list<Node> nodes_;
  std::list<Value> values_;
  std::vector<Value*> inputs_;
  std::vector<Value*> outputs_;
};

/// A whole model: its main graph, functions, opsets and metadata.
class Document {
 public:
  /// The model must not be an .ort file. Throws bad_model if its files have changed.
  explicit Document(const Model& model);

  [[nodiscard]] Graph& main();
  /// Calls `use` with the main graph, each function's body, and all of their subgraphs.
  void each_graph(const std::function<void(Graph&)>& use);
  void import(const std::string& domain, std::int64_t version);

  /// A model in memory, whose external weights stay where they are.
  [[nodiscard]] Model to_model() const;
};

}  // namespace ortwise::graph
