#include <algorithm>

#include "graph/copies.hpp"
#include "graph/cuts.hpp"
#include "model/data_files.hpp"
#include "model/inputs.hpp"
#include "model/model.hpp"
#include "support/base/tensors.hpp"
#include "targets.hpp"

namespace ortwise::fuzz {
namespace {

// Has weights.bin, and lies beside outside.bin.
const os::Path& data_folder() {
  static const os::Path folder = [] {
    create_directory(scratch() / "model");
    put(scratch() / "outside.bin", std::string(4096, '\1'));
    return put(scratch() / "model/weights.bin", std::string(4096, '\1')).parent_path();
  }();
  return folder;
}

// Between these sizes, generating inputs is allowed and slow.
bool is_quick_to_generate(const ModelInfo& info, std::int64_t dynamic_size) {
  double elements = 0;
  for (const ValueInfo& input : info.inputs) {
    if (input.optional) continue;
    double count = 1;
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>())) {
      count *= static_cast<double>(dimension.size < 0 ? dynamic_size : dimension.size);
    }
    if (count > 1e10 && elements < 1e4) return true;
    elements += count;
  }
  return elements < 1e4;
}

void use_inputs(const Model& model) {
  constexpr std::int64_t dynamic_size = 1;
  if (!is_quick_to_generate(model.info(), dynamic_size)) return;
  const Inputs inputs = model::complete_inputs(model, {}, {.dynamic_size = dynamic_size}).inputs;
  model::check_inputs(model, inputs);
  std::map<std::string, Shape> shapes;
  for (const auto& [name, value] : inputs) {
    if (value.kind() == ValueKind::tensor) shapes[name] = value.tensor().shape();
  }
  expect(
      graph::with_input_shapes(model, shapes).info().outputs.size() == model.info().outputs.size(),
      "fixing shapes keeps the outputs");
}

void round_trip(const Model& model) {
  graph::Document document(model);
  const Model once = document.to_model();
  expect(once.info().outputs.size() == model.info().outputs.size(), "a copy has the outputs");
  expect(once.info().metadata == model.info().metadata, "a copy has the metadata");
  expect(graph::Document(once).to_model().info().operators == once.info().operators,
         "a copy of a copy has its nodes");
  document.save(scratch() / "saved.onnx", {.most_inline = 2048, .durable = false});
  const Model saved = Model::open(scratch() / "saved.onnx");
  for (const std::string& file : saved.info().external_data) {
    expect(file == "saved.onnx.data", "a saved model needs none of the original's files");
  }
  document.each_graph([](const graph::Graph& graph) {
    for (const graph::Value* value : graph.values()) {
      if (value->weight) static_cast<void>(value->weight->tensor().clone());
    }
  });
}

// As the doctor does, to find the node at which a wrong answer starts.
void cut_up(const Model& model) {
  const graph::Cuts cuts(model);
  const auto edges = [](const graph::Cuts::Names& names) {
    std::vector<graph::Cuts::Edge> list;
    list.reserve(names.size());
    for (const std::string_view name : names) list.push_back({name});
    return list;
  };
  const auto cone = cuts.cone(cuts.outputs(), [](std::string_view) { return false; });
  const Model part = cuts.cut(edges(cone.inputs), edges(cuts.outputs()));
  expect(part.info().outputs.size() == cuts.outputs().size(), "a cut has its outputs");
  const auto& nodes = cuts.nodes();
  const auto choice = std::ranges::find_if(nodes, &graph::Cuts::Step::has_subgraph);
  if (choice != nodes.end()) {
    static_cast<void>(cuts.with_branch(static_cast<std::size_t>(choice - nodes.begin()), true));
  }
}

}  // namespace

void onnx(std::string_view bytes) {
  const auto view = std::as_bytes(std::span(bytes));
  const Model model = Model::from_bytes({view.begin(), view.end()}, data_folder());
  for (const auto& file : model.impl().files) {
    expect(canonical(file.path).parent_path() == data_folder(), "data lies beside the model");
  }
  for (const ValueInfo& output : model.info().outputs) {
    expect(!model::signature_text(output).empty(), "an output has a type");
  }
  if (model::is_random(model)) {
    const auto constant = graph::without_randomness(model);
    expect(!constant || constant->info().inputs.size() == model.info().inputs.size(),
           "removing randomness keeps the inputs");
  }
  if (!model.impl().ort_format) cut_up(model);
  use_inputs(model);
  if (!model.impl().ort_format) round_trip(model);
  model::expect_supported(model, "1.24.2");
}

// The first byte stands for the model's declaration.
void tensor(std::string_view bytes) {
  if (bytes.empty()) return;
  const auto choice = static_cast<unsigned char>(bytes[0]);
  const ValueInfo declared{.kind = static_cast<ValueKind>(choice % 4),
                           .dtype = static_cast<DType>(choice / 8),
                           .optional = (choice & 4U) != 0};
  const Value value = clone(model::decode_data(bytes.substr(1), declared, data_folder() / "x.pb"));
  std::vector<const Tensor*> tensors;
  collect_tensors(value, tensors);
  for (const Tensor* found : tensors) {
    expect(found->size() == element_count(found->shape()), "elements fill the shape");
    if (found->dtype() != DType::boolean) continue;
    expect(std::ranges::all_of(found->bytes(), [](std::byte b) { return b <= std::byte{1}; }),
           "a boolean is 0 or 1");
  }
}

}  // namespace ortwise::fuzz
