#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <ortwise/tensor.hpp>

// Builds small ONNX models:
//
//   const Path file = Graph()
//                         .input("x", DType::float32, {"batch", 3})
//                         .node("Softmax", {"x"}, {"y"}, {{"axis", 1}})
//                         .output("y", DType::float32)
//                         .save();
namespace ortwise::test {

/// A size, a name, or `unknown_dim`.
struct Dim {
  Dim() = default;
  Dim(int value) : size(value), has_size(true) {}
  Dim(std::int64_t value) : size(value), has_size(true) {}
  Dim(const char* text) : name(text) {}

  std::int64_t size = 0;
  bool has_size = false;
  std::string name;
};

inline const Dim unknown_dim;

using Dims = std::vector<Dim>;
using Names = std::vector<std::string>;
using Ints = std::vector<std::int64_t>;

/// An encoded TypeProto.
struct Type {
  std::string bytes;
};

/// Of unknown rank.
Type tensor_type(DType dtype);
Type tensor_type(DType dtype, const Dims& dims);
Type sequence_type(const Type& item);
Type map_type(DType key, const Type& value);
Type optional_type(const Type& value);

class Graph;

/// An encoded AttributeProto.
struct Attribute {
  Attribute(const std::string& name, int value) : Attribute(name, std::int64_t{value}) {}
  Attribute(const std::string& name, std::int64_t value);
  Attribute(const std::string& name, float value);
  Attribute(const std::string& name, const char* value);
  Attribute(const std::string& name, const Ints& values);
  Attribute(const std::string& name, const Tensor& value);
  Attribute(const std::string& name, const Graph& value);

  std::string bytes;
};

/// A model, a subgraph or the body of a function.
class Graph {
 public:
  Graph& input(const std::string& name, DType dtype, const Dims& dims);
  Graph& input(const std::string& name, const Type& type);
  /// Of unknown rank.
  Graph& output(const std::string& name, DType dtype);
  Graph& output(const std::string& name, DType dtype, const Dims& dims);
  Graph& output(const std::string& name, const Type& type);

  Graph& node(const std::string& op, const Names& inputs, const Names& outputs,
              const std::vector<Attribute>& attributes = {}, const std::string& domain = "");

  Graph& initializer(const std::string& name, const Tensor& value);
  /// `save` appends the values to the file `location`, which is relative to the model.
  Graph& external_initializer(const std::string& name, const Tensor& value,
                              const std::string& location);

  /// Defines a function from the nodes of `body`, and imports its domain.
  Graph& function(const std::string& domain, const std::string& name, const Graph& body);

  Graph& metadata(const std::string& key, const std::string& value);
  /// 9 unless set.
  Graph& ir_version(std::int64_t version);
  /// The default domain is imported at 17 unless set, and any other that a node uses at 1.
  Graph& opset(std::int64_t version, const std::string& domain = "");

  /// The encoded ModelProto.
  [[nodiscard]] std::vector<std::byte> bytes() const;
  [[nodiscard]] std::string text() const;
  /// Writes scratch()/name, and any external data beside it.
  std::filesystem::path save(const std::filesystem::path& name = "model.onnx") const;

 private:
  friend struct Attribute;

  [[nodiscard]] std::string graph_proto() const;

  std::string fields_;
  std::vector<std::string> nodes_;
  Names inputs_;
  Names outputs_;
  std::string model_fields_;
  std::int64_t ir_version_ = 9;
  std::map<std::string, std::int64_t> opsets_{{"", 17}};
  std::map<std::string, std::string> external_files_;
};

}  // namespace ortwise::test
