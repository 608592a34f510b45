#include "model/inputs.hpp"
#include "model/one_node.hpp"
#include "model/rewriting.hpp"

namespace ortwise::model {

using namespace onnx;

Model with_input_shapes(const Model& model, const std::map<std::string, Shape>& shapes) {
  if (model.impl().ort_format) return model;
  const Encoded source(model);
  const auto fix_input = [&](Message input) {
    const auto shape = shapes.find(std::string(input.text(ValueInfoProto::name)));
    if (shape == shapes.end()) return std::string(input.bytes());
    return value_proto(shape->first, input_named(model, shape->first).dtype, shape->second);
  };
  const std::string fixed = with_changed(source.message(), ModelProto::graph, [&](Message graph) {
    return with_changed(graph, GraphProto::input, fix_input);
  });
  return Model(source.derive(fixed));
}

}  // namespace ortwise::model
