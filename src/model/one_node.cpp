#include "model/one_node.hpp"

#include <span>

#include <protozero/pbf_writer.hpp>

#include "model/onnx_fields.hpp"

namespace ortwise::model {

using namespace onnx;
using protozero::pbf_writer;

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
  std::string bytes;
  {
    pbf_writer model(bytes);
    model.add_int64(number_of(ModelProto::ir_version), 9);
    pbf_writer(model, number_of(ModelProto::opset_import))
        .add_int64(number_of(OperatorSetIdProto::version), 17);
    pbf_writer graph(model, number_of(ModelProto::graph));
    {
      pbf_writer node(graph, number_of(GraphProto::node));
      node.add_string(number_of(NodeProto::input), "x");
      node.add_string(number_of(NodeProto::output), "y");
      node.add_string(number_of(NodeProto::op_type), op);
    }
    graph.add_message(number_of(GraphProto::input), value_proto("x", dtype, shape));
    graph.add_message(number_of(GraphProto::output), value_proto("y", dtype, shape));
  }
  const auto view = std::as_bytes(std::span(bytes));
  return Model::from_bytes({view.begin(), view.end()});
}

}  // namespace ortwise::model
