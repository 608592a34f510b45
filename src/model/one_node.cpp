#include "model/one_node.hpp"

#include <span>

#include <protozero/pbf_writer.hpp>

#include "model/rewriting.hpp"

namespace ortwise::model {

using namespace onnx;
using protozero::pbf_writer;

namespace {

Model model_of(const std::string& graph) {
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(number_of(ModelProto::ir_version), 9);
  pbf_writer(model, number_of(ModelProto::opset_import))
      .add_int64(number_of(OperatorSetIdProto::version), 17);
  model.add_message(number_of(ModelProto::graph), graph);
  const auto view = std::as_bytes(std::span(bytes));
  return Model::from_bytes({view.begin(), view.end()});
}

}  // namespace

std::string value_proto(const std::string& name, DType dtype, const std::optional<Shape>& shape) {
  std::string dimensions;
  for (pbf_writer list(dimensions); const std::int64_t size : shape.value_or(Shape())) {
    std::string dimension;
    if (size >= 0) pbf_writer(dimension).add_int64(number_of(TensorShapeProto::dim_value), size);
    list.add_message(number_of(TensorShapeProto::dim), dimension);
  }
  std::string bytes;
  {
    pbf_writer value(bytes);
    value.add_string(number_of(ValueInfoProto::name), name);
    pbf_writer type(value, number_of(ValueInfoProto::type));
    pbf_writer tensor(type, number_of(TypeProto::tensor_type));
    tensor.add_int32(number_of(TypeProto::element_type), static_cast<int>(dtype));
    if (shape) tensor.add_message(number_of(TypeProto::shape), dimensions);
  }
  return bytes;
}

Model one_node_model(const std::string& op, DType dtype, const std::optional<Shape>& shape) {
  std::string node;
  add_field(node, NodeProto::input, "x");
  add_field(node, NodeProto::output, "y");
  add_field(node, NodeProto::op_type, op);
  std::string graph;
  add_field(graph, GraphProto::node, node);
  add_field(graph, GraphProto::input, value_proto("x", dtype, shape));
  add_field(graph, GraphProto::output, value_proto("y", dtype, shape));
  return model_of(graph);
}

Model empty_sequence_model(DType dtype) {
  constexpr int integer = 2;
  std::string graph;
  {
    pbf_writer fields(graph);
    pbf_writer node(fields, number_of(GraphProto::node));
    node.add_string(number_of(NodeProto::output), "y");
    node.add_string(number_of(NodeProto::op_type), "SequenceEmpty");
    pbf_writer attribute(node, number_of(NodeProto::attribute));
    attribute.add_string(number_of(AttributeProto::name), "dtype");
    attribute.add_enum(number_of(AttributeProto::type), integer);
    attribute.add_int64(number_of(AttributeProto::i), static_cast<int>(dtype));
  }
  // ONNX Runtime infers its type.
  std::string output;
  add_field(output, ValueInfoProto::name, "y");
  add_field(graph, GraphProto::output, output);
  return model_of(graph);
}

}  // namespace ortwise::model
