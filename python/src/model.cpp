#include "model/model.hpp"

#include <nanobind/stl/filesystem.h>

#include <nlohmann/json.hpp>

#include <ortwise/json.hpp>

#include "module.hpp"
#include "support/base/json.hpp"

namespace ortwise::python {
namespace {

Json signature_json(const std::vector<ValueInfo>& values) {
  Json list = Json::array();
  for (const ValueInfo& value : values) {
    Json shape = Json::array();
    if (value.shape && value.kind == ValueKind::tensor) {
      for (const auto& [size, name] : *value.shape) {
        shape.push_back(size >= 0 ? Json(size) : name.empty() ? Json() : Json(name));
      }
    }
    list.push_back(Json::array({value.name, value.type, value.optional, shape}));
  }
  return list;
}

// What onnxruntime's sessions tell of their model.
std::string describe(const Model& model) {
  const ModelInfo& info = model.info();
  const ModelDescription& about = info.description;
  // Before IR 4, a listed initializer was a constant all the same.
  const auto overridable =
      info.ir_version >= 4 ? model.impl().defaulted_inputs : std::vector<ValueInfo>();
  return dump_json({{"inputs", signature_json(info.inputs)},
                    {"outputs", signature_json(info.outputs)},
                    {"initializers", signature_json(overridable)},
                    {"metadata",
                     {{"producer_name", about.producer_name},
                      {"graph_name", about.graph_name},
                      {"domain", about.domain},
                      {"description", about.text},
                      {"graph_description", about.graph_text},
                      {"version", about.version},
                      {"custom_metadata_map", info.metadata}}}});
}

Model from_bytes(const nb::bytes& bytes, const std::filesystem::path& data_folder,
                 bool cache_weights) {
  const std::span contents(static_cast<const std::byte*>(bytes.data()), bytes.size());
  const WithoutGil released;
  return Model::from_bytes({contents.begin(), contents.end()}, data_folder,
                           cache_weights ? CacheWeights::yes : CacheWeights::no);
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("open", &Model::open, nb::call_guard<WithoutGil>())
      .def_static("from_bytes", from_bytes)
      .def("describe", describe);
}

}  // namespace ortwise::python
