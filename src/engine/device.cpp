#include "engine/device.hpp"

#include <algorithm>

#include <ortwise/error.hpp>

#include "engine/engine.hpp"
#include "graph/one_node.hpp"
#include "machine/providers/options.hpp"
#include "support/base/tensors.hpp"
#include "support/base/text.hpp"

namespace ortwise::engine {
namespace {

class DeviceTensor : public DeviceMemory {
 public:
  DeviceTensor(std::shared_ptr<Engine> owner, OwnedValue handle)
      : engine(std::move(owner)), value(std::move(handle)) {}
  ~DeviceTensor() override {
    const auto lock = engine->exclude();
    value.reset();
  }

  [[nodiscard]] Tensor download() const override {
    try {
      return engine->device()->download(value.get());
    } catch (const runtime::Failure& failure) {
      throw Error(ErrorCode::run_failed, "cannot fetch a tensor from the accelerator",
                  failure.what(), "start again from inputs that are in main memory");
    }
  }

  std::shared_ptr<Engine> engine;
  OwnedValue value;
};

// The same provider on the same device, without the options that make it capture graphs.
Candidate copying_candidate(const Candidate& original) {
  Candidate candidate{.providers = {original.providers[0].name},
                      .settings = {.intra_op_threads = 1},
                      .runtime = original.runtime,
                      .plugins = original.plugins};
  auto& raw = candidate.providers[0].raw;
  for (const auto& option : providers::ort_options(original.providers[0])) {
    raw.insert(option);
    if (traits_of(candidate).captures_graphs) raw.erase(option.first);
  }
  return candidate;
}

}  // namespace

const OrtValue* handle_on(const Engine& engine, const Tensor& tensor) {
  const auto* memory = static_cast<const DeviceMemory*>(TensorAccess::owner(tensor).get());
  const auto& held = static_cast<const DeviceTensor&>(*memory);
  const Candidate& theirs = held.engine->candidate();
  const bool reachable = theirs.runtime == engine.candidate().runtime &&
                         theirs.providers[0] == engine.candidate().providers[0];
  return reachable ? held.value.get() : nullptr;
}

const OrtMemoryInfo* DeviceLink::memory() {
  const std::scoped_lock lock(mutex_);
  if (!memory_) {
    const OrtApi& api = engine_.runtime().api();
    auto options = providers::ort_options(engine_.candidate().providers[0]);
    const auto device = static_cast<int>(parse_integer(options["device_id"]).value_or(0));
    OrtMemoryInfo* raw = nullptr;
    engine_.runtime().check(api.CreateMemoryInfo(engine_.traits().device_memory.c_str(),
                                                 OrtDeviceAllocator, device, OrtMemTypeDefault,
                                                 &raw));
    memory_ = {raw, api.ReleaseMemoryInfo};
  }
  return memory_.get();
}

OwnedValue DeviceLink::allocate(const Tensor& like) {
  const runtime::Runtime& runtime = engine_.runtime();
  if (!allocator_) {
    OrtAllocator* raw = nullptr;
    runtime.check(runtime.api().CreateAllocator(engine_.session(), memory(), &raw));
    allocator_ = {raw, runtime.api().ReleaseAllocator};
  }
  OrtValue* raw = nullptr;
  runtime.check(runtime.api().CreateTensorAsOrtValue(
      allocator_.get(), like.shape().data(), like.shape().size(),
      static_cast<ONNXTensorElementDataType>(like.dtype()), &raw));
  return own(runtime, raw);
}

// A run moves its inputs and outputs to wherever they need to be. That makes a one-node session
// the one way to copy that every provider has, on every release, with no vendor library linked.
void DeviceLink::copy(DType dtype, const OrtValue* from, OrtValue* to) {
  const auto exclusion = engine_.exclude();
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Engine>& copier = copiers_[dtype];
  if (!copier) {
    copier = std::make_shared<Engine>(graph::one_node_model("Identity", dtype),
                                      copying_candidate(engine_.candidate()), store::Cache(false));
  }
  const char* name = "x";
  engine_.runtime().check(engine_.runtime().api().Run(copier->session(), nullptr, &name, &from, 1,
                                                      copier->output_names().data(), 1, &to));
}

Tensor DeviceLink::download(const OrtValue* tensor) {
  auto [dtype, shape] = type_of(engine_.runtime(), tensor);
  Tensor result = Tensor::zeros(dtype, std::move(shape));
  if (result.size() > 0) copy(dtype, tensor, to_ort(engine_.runtime(), result).get());
  return result;
}

Outputs DeviceLink::run_leaving(const std::vector<bool>& on_device,
                                const std::vector<const char*>& names,
                                const std::vector<const OrtValue*>& inputs,
                                OrtRunOptions* options) {
  const runtime::Runtime& runtime = engine_.runtime();
  const OrtApi& api = runtime.api();
  // A new one each time: a used one would write into outputs that the caller still holds.
  OrtIoBinding* raw = nullptr;
  runtime.check(api.CreateIoBinding(engine_.session(), &raw));
  const runtime::Owned<OrtIoBinding> binding(raw, api.ReleaseIoBinding);
  for (std::size_t i = 0; i < names.size(); ++i) {
    runtime.check(api.BindInput(raw, names[i], inputs[i]));
  }
  for (std::size_t i = 0; i < on_device.size(); ++i) {
    runtime.check(api.BindOutputToDevice(raw, engine_.output_names()[i],
                                         on_device[i] ? memory() : main_memory(runtime)));
  }
  runtime.check(api.RunWithBinding(engine_.session(), options, raw));

  OrtAllocator* allocator = nullptr;
  OrtValue** list = nullptr;
  std::size_t count = 0;
  runtime.check(api.GetAllocatorWithDefaultOptions(&allocator));
  runtime.check(api.GetBoundOutputValues(raw, allocator, &list, &count));
  std::vector<OwnedValue> results;
  for (OrtValue* value : std::span(list, count)) results.push_back(own(runtime, value));
  allocator->Free(allocator, static_cast<void*>(list));

  std::vector<Value> values;
  for (std::size_t i = 0; i < count; ++i) {
    if (!on_device[i]) {
      values.push_back(from_ort(runtime, std::move(results[i])));
      continue;
    }
    auto [dtype, shape] = type_of(runtime, results[i].get());
    const std::size_t size = element_count(shape);
    const std::shared_ptr<DeviceMemory> owner =
        std::make_shared<DeviceTensor>(engine_.shared_from_this(), std::move(results[i]));
    values.emplace_back(TensorAccess::make(dtype, std::move(shape), size, nullptr, owner, true));
  }
  return engine_.make_outputs(std::move(values));
}

}  // namespace ortwise::engine
