#include "model/model.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>

#include <nlohmann/json.hpp>

#include <ortwise/json.hpp>

#include "model/amendments.hpp"
#include "module.hpp"
#include "support/base/json.hpp"
#include "value.hpp"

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

using Sizes = std::map<std::string, std::int64_t>;

model::Amendments::ByName<Tensor> to_tensors(const nb::dict& arrays, Borrowed& borrowed) {
  model::Amendments::ByName<Tensor> tensors;
  for (const auto [key, array] : arrays) {
    const ValueInfo declared{.name = nb::cast<std::string>(key)};
    tensors.emplace(declared.name, to_tensor(array, declared, borrowed));
  }
  return tensors;
}

// `files` has arrays of bytes.
std::optional<Model> amended(nb::handle source, const nb::dict& initializers,
                             const nb::dict& external_initializers, const nb::dict& files,
                             const std::filesystem::path& data_folder, const Sizes& denotations,
                             const Sizes& named_dimensions, bool cache_weights) {
  Borrowed borrowed;
  model::Amendments amendments{
      .initializers = to_tensors(initializers, borrowed),
      .external_initializers = to_tensors(external_initializers, borrowed),
      .data_folder = data_folder,
      .denotations = {denotations.begin(), denotations.end()},
      .named_dimensions = {named_dimensions.begin(), named_dimensions.end()},
      .cache_weights = cache_weights ? CacheWeights::yes : CacheWeights::no};
  for (const auto& [name, file] : to_tensors(files, borrowed)) {
    amendments.data_files[name] = {reinterpret_cast<const char*>(file.bytes().data()), file.size()};
  }
  if (nb::bytes bytes; nb::try_cast(source, bytes)) {
    const std::string_view contents(bytes.c_str(), bytes.size());
    const WithoutGil released;
    return model::amend_bytes(contents, amendments);
  }
  const auto file = nb::cast<std::filesystem::path>(source);
  const WithoutGil released;
  return model::amend_file(file, amendments);
}

// For onnxruntime to open the same model: its file or its bytes, and the folder of their data.
nb::tuple source_of(const Model& model) {
  model::expect_unchanged(model);
  const Model::Impl& impl = model.impl();
  if (!impl.file.empty()) return nb::make_tuple(impl.file, nb::none());
  return nb::make_tuple(
      nb::bytes(impl.bytes.data(), impl.bytes.size()),
      impl.info.external_data.empty() ? std::nullopt : std::optional(impl.data_folder));
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("open", &Model::open, nb::call_guard<WithoutGil>())
      .def_static("from_bytes", from_bytes)
      .def_static("amended", amended)
      .def("source", source_of)
      .def("describe", describe);
}

}  // namespace ortwise::python
