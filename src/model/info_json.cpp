#include <nlohmann/json.hpp>

#include <ortwise/json.hpp>

#include "support/base/json.hpp"

namespace ortwise {
namespace {

// A dimension is a size, a name, or null; a shape of unknown rank is null.
Json signature_json(const std::vector<ValueInfo>& values) {
  Json list = Json::array();
  for (const ValueInfo& value : values) {
    Json shape = value.shape ? Json::array() : Json();
    for (const Dimension& dimension : value.shape.value_or(std::vector<Dimension>())) {
      const Json name = dimension.name.empty() ? Json() : Json(dimension.name);
      shape.push_back(dimension.size >= 0 ? Json(dimension.size) : name);
    }
    list.push_back({{"name", value.name}, {"dtype", value.type}, {"shape", shape}});
  }
  return list;
}

}  // namespace

std::string to_json(const ModelInfo& model) {
  return dump_json({{"precision", to_string(model.precision)},
                    {"static_shapes", model.static_shapes},
                    {"opset", model.opset},
                    {"opsets", model.opsets},
                    {"ir_version", model.ir_version},
                    {"producer", model.producer},
                    {"inputs", signature_json(model.inputs)},
                    {"outputs", signature_json(model.outputs)},
                    {"operators", model.operators},
                    {"metadata", model.metadata},
                    {"external_data", model.external_data}},
                   2);
}

}  // namespace ortwise
