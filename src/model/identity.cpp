#include "model/identity.hpp"

#include <span>

#include <protozero/pbf_writer.hpp>

namespace ortwise::model {

// The field numbers are onnx.proto's.
Model identity_model(DType dtype) {
  using Writer = protozero::pbf_writer;
  std::string bytes;
  {
    Writer model(bytes);
    model.add_int64(1, 9);
    Writer(model, 8).add_int64(2, 17);
    Writer graph(model, 7);
    graph.add_string(2, "copy");
    {
      Writer node(graph, 1);
      node.add_string(1, "x");
      node.add_string(2, "y");
      node.add_string(4, "Identity");
    }
    for (const auto& [field, name] : {std::pair(11U, "x"), std::pair(12U, "y")}) {
      Writer value(graph, field);
      value.add_string(1, name);
      Writer type(value, 2);
      Writer(type, 1).add_int32(1, static_cast<int>(dtype));
    }
  }
  const auto view = std::as_bytes(std::span(bytes));
  return Model::from_bytes({view.begin(), view.end()});
}

}  // namespace ortwise::model
