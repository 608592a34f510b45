#include <algorithm>

#include "base/tensors.hpp"
#include "model/data_files.hpp"
#include "model/graph.hpp"
#include "model/inputs.hpp"
#include "model/model.hpp"
#include "model/standalone.hpp"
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
  expect(model::with_input_shapes(model, shapes).info().operators == model.info().operators,
         "fixing shapes keeps the nodes");
}

// As the doctor does, to find the node at which a wrong answer starts.
void cut_up(const Model& model) {
  const model::Graph graph(model);
  const auto cone = graph.cone(graph.outputs(), [](std::string_view) { return false; });
  std::vector<model::Graph::Edge> inputs;
  std::vector<model::Graph::Edge> outputs;
  inputs.reserve(cone.inputs.size());
  outputs.reserve(graph.outputs().size());
  for (const std::string_view name : cone.inputs) inputs.push_back({name});
  for (const std::string_view name : graph.outputs()) outputs.push_back({name});
  const Model part = graph.cut(cone.nodes, inputs, outputs);
  expect(part.info().outputs.size() == outputs.size(), "a cut has its outputs");
  const auto& nodes = graph.nodes();
  const auto choice = std::ranges::find_if(nodes, &model::Graph::Node::has_subgraph);
  if (choice != nodes.end()) {
    static_cast<void>(graph.with_branch(static_cast<std::size_t>(choice - nodes.begin()), true));
  }
  if (model.info().external_data.empty()) return;
  model::save_standalone(model, scratch() / "standalone.onnx", 600);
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
    const auto constant = model::without_randomness(model);
    expect(!constant || constant->info().inputs.size() == model.info().inputs.size(),
           "removing randomness keeps the inputs");
  }
  try {
    if (!model.impl().ort_format) cut_up(model);
  } catch (const protozero::exception&) {
    // The damage is in a part that opening skips. Only a model that has run is ever cut up.
    return;
  }
  use_inputs(model);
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
