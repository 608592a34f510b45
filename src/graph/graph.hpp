#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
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
  /// Mapped where it can be, so not to be written to. Throws bad_model for a type that Tensor
  /// lacks.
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
  /// Of a tensor, as far as the file declares them, or as its weight has them.
  DType dtype = DType::undefined;
  std::optional<std::vector<Dimension>> shape;
  /// An initializer, or what a Constant node gives. For an input, this is only its default.
  std::optional<Weight> weight;
  std::string rest;
  /// The file's own declaration, which is written back while `dtype` and `shape` agree with it.
  std::string encoded_type;
  /// Of a sparse initializer, which has no `weight`.
  std::string encoded_sparse;

  // Graph keeps these up to date.
  Graph* graph = nullptr;
  Node* producer = nullptr;
  /// Once for each time that they read it, those in subgraphs included. In no order.
  std::vector<Node*> readers;
  bool is_input = false;
  /// A subgraph gives an outer value through an Identity node.
  bool is_output = false;
  /// The file has it although nothing reads it, so it is written all the same.
  bool idle = false;
  /// Its name was made up, and may give way to that of a value which it replaces.
  bool anonymous = false;

  [[nodiscard]] bool is_used() const { return is_output || !readers.empty(); }
};

struct Attribute {
  using Content =
      std::variant<std::monostate, std::int64_t, float, std::string, Shape, std::vector<float>,
                   Weight, std::shared_ptr<Graph>, std::vector<std::shared_ptr<Graph>>>;
  std::string name;
  /// Empty for other kinds, and for a reference to a function's attribute.
  Content content;
  std::string rest;
  /// The function's caller gives its content.
  bool is_reference = false;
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
  /// Its doc string and metadata, encoded.
  std::string notes;
  /// Null once it has been removed.
  Graph* graph = nullptr;
  /// The file has it although nothing reads it, so it is written all the same.
  bool idle = false;

  /// Graph's own.
  struct Links {
    /// Among the nodes of its graph.
    std::size_t place = 0;
    /// Among the readers of each input.
    std::vector<std::size_t> reader_places;
    /// Added, and not yet part of a replacement.
    bool fresh = false;
  } links;

  [[nodiscard]] bool is(std::string_view type, std::string_view in_domain = "") const {
    return op == type && domain == in_domain;
  }
  /// Null if it is left out.
  [[nodiscard]] Value* input(std::size_t i) const {
    return i < inputs.size() ? inputs[i] : nullptr;
  }
  [[nodiscard]] Value* output() const { return outputs.empty() ? nullptr : outputs[0]; }

  [[nodiscard]] const Attribute* attribute(std::string_view key) const;
  template <class T>
  [[nodiscard]] T get(std::string_view key, const T& otherwise) const {
    const Attribute* found = attribute(key);
    const T* content = found != nullptr ? std::get_if<T>(&found->content) : nullptr;
    return content != nullptr ? *content : otherwise;
  }
  [[nodiscard]] std::int64_t integer(std::string_view key, std::int64_t otherwise) const {
    return get(key, otherwise);
  }
  void set(std::string_view key, Attribute::Content content);
  void unset(std::string_view key);

  [[nodiscard]] std::vector<Graph*> subgraphs() const;
  /// Its inputs, and the outer values that its subgraphs read. None is null.
  [[nodiscard]] std::vector<Value*> reads() const;
};

struct Opset {
  std::int64_t version = 0;
  std::string rest;
};
/// By domain; the default one is empty.
using Opsets = std::map<std::string, Opset, std::less<>>;

/// The names of a model's values and nodes.
class NamePool {
 public:
  void reserve(const std::string& name) { taken_.insert(name); }
  /// `stem` itself if it is free, and otherwise with a number.
  [[nodiscard]] std::string make(std::string_view stem);

 private:
  std::unordered_set<std::string> taken_;
  std::size_t count_ = 0;
};

/// The main graph, a subgraph, or a function's body. Pointers to its nodes and values stay valid
/// for as long as it lives, even to removed ones. A removed node comes back if it is read again.
class Graph {
 public:
  /// A subgraph has an `outer` graph; the others have `opsets`.
  Graph(NamePool& names, Graph* outer, const Opsets* opsets)
      : names_(names), outer_(outer), opsets_(opsets) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// Each after those that it reads, and otherwise in the order in which they came.
  [[nodiscard]] std::vector<Node*> nodes() const;
  /// Its own, in the order in which they came, whether they are still used or not.
  [[nodiscard]] std::vector<Value*> values() const;
  /// Before IR version 4 a weight cannot be overridden, so the main graph's are not among them.
  [[nodiscard]] const std::vector<Value*>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Value*>& outputs() const { return outputs_; }
  /// Here or in an outer graph; null if there is none.
  [[nodiscard]] Value* find(std::string_view value_name) const;
  /// The version of a domain where this graph stands; 0 if it is not imported.
  [[nodiscard]] std::int64_t opset(std::string_view domain = "") const;
  /// Null unless this is a subgraph.
  [[nodiscard]] Graph* outer() const { return outer_; }
  /// Of a subgraph: the node that was last added with it.
  [[nodiscard]] Node* holder() const { return holder_; }

  /// Adds a node with one new output, and gives that output. If nothing comes to use it, it is not
  /// written.
  Value* add(std::string op, std::vector<Value*> inputs, std::vector<Attribute> attributes = {},
             std::string domain = "");
  /// The node's output `i`, which is made if the node lacks it.
  Value* output_of(Node& node, std::size_t i);
  /// Its name starts with `stem`, and is used nowhere else in the model.
  Value* add_weight(std::string_view stem, Weight weight);
  /// For an attribute of a node that is then added here.
  [[nodiscard]] std::shared_ptr<Graph> make_subgraph();

  void set_input(Node& node, std::size_t i, Value* value);
  /// Gives `old`'s readers, and its place among the outputs, to `with`. The names of the model's
  /// inputs and outputs never change. A `with` that `add` made takes over `old`'s name and type.
  /// What then leads to no output is removed, so use lists are exact for the next match.
  /// The new nodes that lead to `with` may read `old`, and go on doing so.
  void replace(Value* old, Value* with);

  // These change what the graph takes and gives.

  /// Named `stem` if that is free, and otherwise with a number.
  Value* add_input(std::string_view stem, DType dtype,
                   std::optional<std::vector<Dimension>> shape = std::nullopt);
  /// A weight or a node's output becomes an input without a default. It keeps its name and type.
  void make_input(Value* value);
  /// An input that has a default becomes that weight.
  void make_constant(Value* input);
  /// Those that are not inputs yet become so, as by `make_input`; the others keep their defaults.
  void set_inputs(std::vector<Value*> inputs);
  void add_output(Value* value);
  void set_outputs(const std::vector<Value*>& outputs);
  /// To `stem` if that is free, and otherwise with a number.
  void rename(Value* value, std::string_view stem);

  /// Removes all that leads to no output, even what the file had so.
  void remove_unused();
  /// Puts one branch of an If node in its place. The branch's names must not be in use elsewhere.
  void inline_branch(Node& choice, Graph& branch);

  std::string name;
  std::string rest;

 private:
  friend class Reader;
  friend struct Node;

  Value* add_value(std::string value_name);
  Node& add_node(Node made);
  void set_name(Value* value, std::string value_name);
  void take_over(Value* old, Value* with);
  [[nodiscard]] bool sees(const Value* value) const;

  NamePool& names_;
  Graph* outer_;
  Node* holder_ = nullptr;
  const Opsets* opsets_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<std::unique_ptr<Value>> values_;
  std::unordered_map<std::string, Value*> by_name_;
  std::vector<Value*> inputs_;
  std::vector<Value*> outputs_;
};

/// A negative size is dynamic.
[[nodiscard]] std::vector<Dimension> dimensions(const Shape& sizes);

struct Function {
  std::string domain;
  std::string name;
  Opsets opsets;
  /// Its `rest` is the function's.
  std::unique_ptr<Graph> body;
};

struct SaveOptions {
  /// Larger weights stay inside the model's own file while they sum to no more than this.
  std::uint64_t most_inline = 0;
  /// Waits for the disk, which a file that is only cache need not.
  bool durable = true;
};

/// Has a copy name the files of its weights by their real paths, without links.
struct InPlace {
  /// A real path, which holds them all.
  std::filesystem::path folder;
  /// These stay in the original's own file, as if that were external data.
  std::unordered_set<const Weight::Source*> weights;
};

struct ModelFiles;

/// A whole model: its main graph, functions, opsets and metadata.
class Document {
 public:
  /// Without nodes, at IR version 9 and opset 17.
  Document();
  /// The model must not be an .ort file. Throws bad_model if its files have changed.
  explicit Document(const Model& model);

  [[nodiscard]] Graph& main() { return *main_; }
  [[nodiscard]] const Graph& main() const { return *main_; }
  /// Calls `use` with the main graph, each function's body, and all of their subgraphs.
  void each_graph(const std::function<void(Graph&)>& use);
  /// For the functions too. A domain that is already imported keeps its version.
  void import(const std::string& domain, std::int64_t version);
  [[nodiscard]] const Opsets& opsets() const { return *opsets_; }

  /// A model in memory, whose external weights stay where they are. It keeps what a sidecar said of
  /// the original. Throws bad_model if the other weights make it larger than 2 GiB.
  [[nodiscard]] Model to_model() const;
  enum class Sidecar { keep, drop };
  /// The same, for a caller that amends it.
  [[nodiscard]] std::shared_ptr<Model::Impl> to_impl(Sidecar sidecar = Sidecar::keep,
                                                     const InPlace& in_place = {}) const;
  /// Writes a model that needs none of the original's files. Its larger weights are streamed to
  /// `file` + ".data", aligned so that ONNX Runtime can use them mapped. Throws io or bad_model.
  void save(const std::filesystem::path& file, const SaveOptions& options = {}) const;

  std::int64_t ir_version = 9;
  std::list<Function> functions;
  /// Its metadata, among other things.
  std::string rest;

 private:
  friend class Reader;

  /// Null unless it was read from a model.
  std::shared_ptr<ModelFiles> files_;
  std::unique_ptr<NamePool> names_ = std::make_unique<NamePool>();
  std::unique_ptr<Opsets> opsets_ = std::make_unique<Opsets>();
  std::unique_ptr<Graph> main_ = std::make_unique<Graph>(*names_, nullptr, opsets_.get());
};

}  // namespace ortwise::graph
