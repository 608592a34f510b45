#include <algorithm>

#include "base/tensors.hpp"
#include "engine/device.hpp"
#include "engine/engine.hpp"

namespace ortwise::engine {
namespace {

// Captured graphs cannot be freed one by one, so further shapes run without one.
constexpr std::size_t max_captures = 32;

bool fits_device(const Value& value) {
  return value.kind() == ValueKind::tensor && value.tensor().dtype() != DType::string &&
         value.tensor().size() > 0;
}

void choose_graph(const runtime::Runtime& runtime, OrtRunOptions* options, const std::string& id) {
  runtime.check(runtime.api().AddRunConfigEntry(options, "gpu_graph_id", id.c_str()));
}

}  // namespace

Outputs DeviceLink::replay(const Inputs& inputs, OrtRunOptions* options) {
  const std::scoped_lock lock(mutex_);
  const OwnedRunOptions own_options = make_run_options(engine_.runtime());
  if (options == nullptr) options = own_options.get();
  Inputs sorted = inputs;
  std::ranges::sort(sorted, {}, &Input::name);
  std::string key = shapes_text(sorted);
  if (!std::ranges::all_of(sorted, fits_device, &Input::value)) {
    return run_uncaptured(sorted, options);
  }
  for (const Input& input : sorted) key += to_string(input.value.tensor().dtype());

  if (!captures_.contains(key)) {
    // Only a run tells how large the outputs are.
    Outputs outputs = run_uncaptured(sorted, options);
    const std::vector<Value>& values = *TensorAccess::values(outputs);
    if (captures_.size() == max_captures || !std::ranges::all_of(values, fits_device)) {
      return outputs;
    }
    Capture capture{.id = captures_.size() + 1};
    for (const Input& input : sorted) capture.inputs.push_back(allocate(input.value.tensor()));
    for (const Value& value : values) capture.outputs.push_back(allocate(value.tensor()));
    captures_.emplace(key, std::move(capture));
  }
  return run_captured(captures_.at(key), sorted, options);
}

Outputs DeviceLink::run_uncaptured(const Inputs& inputs, OrtRunOptions* options) {
  choose_graph(engine_.runtime(), options, "-1");
  return Lane().run(engine_, inputs, options);
}

Outputs DeviceLink::run_captured(Capture& capture, const Inputs& inputs, OrtRunOptions* options) {
  const runtime::Runtime& runtime = engine_.runtime();
  std::vector<const char*> names;
  std::vector<const OrtValue*> feeds;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& given = inputs[i].value.tensor();
    const Tensor tensor = given.on_device() ? given.clone() : given;
    copy(tensor.dtype(), to_ort(runtime, tensor).get(), capture.inputs[i].get());
    names.push_back(inputs[i].name.c_str());
    feeds.push_back(capture.inputs[i].get());
  }
  std::vector<OrtValue*> fetches(capture.outputs.size());
  std::ranges::transform(capture.outputs, fetches.begin(), &OwnedValue::get);
  choose_graph(runtime, options, std::to_string(capture.id));
  runtime.check(runtime.api().Run(engine_.session(), options, names.data(), feeds.data(),
                                  feeds.size(), engine_.output_names().data(), fetches.size(),
                                  fetches.data()));
  std::vector<Value> values;
  values.reserve(fetches.size());
  for (const OrtValue* output : fetches) values.emplace_back(download(output));
  return engine_.make_outputs(std::move(values));
}

}  // namespace ortwise::engine
