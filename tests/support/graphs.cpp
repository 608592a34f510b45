#include "support/graphs.hpp"

#include <protozero/pbf_writer.hpp>

#include "support/support.hpp"

// The field numbers are onnx.proto's, and on purpose not shared with the reader under test.
namespace ortwise::test {
namespace {

using protozero::pbf_writer;

std::string text_field(protozero::pbf_tag_type number, const std::string& text) {
  std::string bytes;
  pbf_writer(bytes).add_string(number, text);
  return bytes;
}

std::string integer_field(protozero::pbf_tag_type number, std::int64_t value) {
  std::string bytes;
  pbf_writer(bytes).add_int64(number, value);
  return bytes;
}

std::string type_field(protozero::pbf_tag_type number, DType dtype) {
  return integer_field(number, static_cast<std::int64_t>(dtype));
}

std::string entry(const std::string& key, const std::string& value) {
  return text_field(1, key) + text_field(2, value);
}

std::string raw_data(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

std::string tensor_header(const std::string& name, const Tensor& tensor) {
  std::string bytes;
  for (const std::int64_t size : tensor.shape()) bytes += integer_field(1, size);
  return bytes + type_field(2, tensor.dtype()) + text_field(8, name);
}

std::string tensor_proto(const std::string& name, const Tensor& tensor) {
  std::string bytes = tensor_header(name, tensor);
  if (tensor.dtype() != DType::string) return bytes + text_field(9, raw_data(tensor));
  for (const std::string& element : tensor.data<std::string>()) bytes += text_field(6, element);
  return bytes;
}

std::string attribute_header(const std::string& name, int type) {
  return text_field(1, name) + integer_field(20, type);
}

std::string opset_fields(protozero::pbf_tag_type number,
                         const std::map<std::string, std::int64_t>& opsets) {
  std::string bytes;
  for (const auto& [domain, version] : opsets) {
    bytes += text_field(number, text_field(1, domain) + integer_field(2, version));
  }
  return bytes;
}

}  // namespace

Type tensor_type(DType dtype) { return {text_field(1, type_field(1, dtype))}; }

Type tensor_type(DType dtype, const Dims& dims) {
  std::string shape;
  for (const Dim& dim : dims) {
    const std::string name = dim.name.empty() ? "" : text_field(2, dim.name);
    shape += text_field(1, dim.has_size ? integer_field(1, dim.size) : name);
  }
  return {text_field(1, type_field(1, dtype) + text_field(2, shape))};
}

Type sequence_type(const Type& item) { return {text_field(4, text_field(1, item.bytes))}; }

Type map_type(DType key, const Type& value) {
  return {text_field(5, type_field(1, key) + text_field(2, value.bytes))};
}

Type optional_type(const Type& value) { return {text_field(9, text_field(1, value.bytes))}; }

Attribute::Attribute(const std::string& name, float value) : bytes(attribute_header(name, 1)) {
  pbf_writer(bytes).add_float(2, value);
}

Attribute::Attribute(const std::string& name, std::int64_t value)
    : bytes(attribute_header(name, 2) + integer_field(3, value)) {}

Attribute::Attribute(const std::string& name, const char* value)
    : bytes(attribute_header(name, 3) + text_field(4, value)) {}

Attribute::Attribute(const std::string& name, const Tensor& value)
    : bytes(attribute_header(name, 4) + text_field(5, tensor_proto("", value))) {}

Attribute::Attribute(const std::string& name, const Graph& value)
    : bytes(attribute_header(name, 5) + text_field(6, value.graph_proto())) {}

Attribute::Attribute(const std::string& name, const Ints& values)
    : bytes(attribute_header(name, 7)) {
  for (const std::int64_t value : values) bytes += integer_field(8, value);
}

Graph& Graph::input(const std::string& name, DType dtype, const Dims& dims) {
  return input(name, tensor_type(dtype, dims));
}

Graph& Graph::input(const std::string& name, const Type& type) {
  inputs_.push_back(name);
  fields_ += text_field(11, entry(name, type.bytes));
  return *this;
}

Graph& Graph::output(const std::string& name, DType dtype) {
  return output(name, tensor_type(dtype));
}

Graph& Graph::output(const std::string& name, DType dtype, const Dims& dims) {
  return output(name, tensor_type(dtype, dims));
}

Graph& Graph::output(const std::string& name, const Type& type) {
  outputs_.push_back(name);
  fields_ += text_field(12, entry(name, type.bytes));
  return *this;
}

Graph& Graph::node(const std::string& op, const Names& inputs, const Names& outputs,
                   const std::vector<Attribute>& attributes, const std::string& domain) {
  std::string& bytes = nodes_.emplace_back();
  for (const std::string& name : inputs) bytes += text_field(1, name);
  for (const std::string& name : outputs) bytes += text_field(2, name);
  bytes += text_field(4, op);
  for (const Attribute& attribute : attributes) bytes += text_field(5, attribute.bytes);
  if (!domain.empty()) bytes += text_field(7, domain);
  opsets_.emplace(domain, 1);
  return *this;
}

Graph& Graph::initializer(const std::string& name, const Tensor& value) {
  fields_ += text_field(5, tensor_proto(name, value));
  return *this;
}

Graph& Graph::external_initializer(const std::string& name, const Tensor& value,
                                   const std::string& location) {
  std::string& file = external_files_[location];
  std::string bytes = tensor_header(name, value);
  bytes += text_field(13, entry("location", location));
  bytes += text_field(13, entry("offset", std::to_string(file.size())));
  bytes += text_field(13, entry("length", std::to_string(value.bytes().size())));
  fields_ += text_field(5, bytes + integer_field(14, 1));
  file += raw_data(value);
  return *this;
}

Graph& Graph::function(const std::string& domain, const std::string& name, const Graph& body) {
  std::string bytes = text_field(1, name);
  for (const std::string& input : body.inputs_) bytes += text_field(4, input);
  for (const std::string& output : body.outputs_) bytes += text_field(5, output);
  for (const std::string& node : body.nodes_) bytes += text_field(7, node);
  model_fields_ += text_field(25, bytes + opset_fields(9, body.opsets_) + text_field(10, domain));
  opsets_.emplace(domain, 1);
  return *this;
}

Graph& Graph::metadata(const std::string& key, const std::string& value) {
  model_fields_ += text_field(14, entry(key, value));
  return *this;
}

Graph& Graph::ir_version(std::int64_t version) {
  ir_version_ = version;
  return *this;
}

Graph& Graph::opset(std::int64_t version, const std::string& domain) {
  opsets_[domain] = version;
  return *this;
}

std::string Graph::graph_proto() const {
  std::string bytes;
  for (const std::string& node : nodes_) bytes += text_field(1, node);
  return bytes + text_field(2, "test") + fields_;
}

std::string Graph::text() const {
  return integer_field(1, ir_version_) + text_field(2, "ortwise-tests") +
         text_field(7, graph_proto()) + opset_fields(8, opsets_) + model_fields_;
}

std::vector<std::byte> Graph::bytes() const {
  const std::string encoded = text();
  const auto view = std::as_bytes(std::span(encoded));
  return {view.begin(), view.end()};
}

Path Graph::save(const Path& name) const {
  for (const auto& [location, data] : external_files_) {
    write_file(name.parent_path() / location, data);
  }
  return write_file(name, text());
}

}  // namespace ortwise::test
