#include "engine/lane.hpp"

#include <algorithm>

#include "engine/device.hpp"
#include "engine/empty_sequence.hpp"
#include "engine/engine.hpp"
#include "model/inputs.hpp"
#include "model/model.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::engine {
namespace {

// `outputs = binding.run()` in a loop needs two, and a short pipeline a few more.
constexpr std::size_t max_slots = 4;
// Beyond this, allocation is nothing beside the run, and keeping the memory would surprise.
constexpr std::size_t small_bytes = std::size_t{64} << 10U;
// Up to this, copying an input costs less than wrapping it anew and losing the slots' bindings.
constexpr std::size_t tiny_bytes = 1024;

// How many of the output's dimensions the input shapes leave open.
std::size_t open_dimensions(const ModelInfo& model, const ValueInfo& output) {
  if (!output.shape) return SIZE_MAX;
  const auto is_open = [&](const Dimension& dimension) {
    const auto has_it = [&](const ValueInfo& input) {
      return input.shape && std::ranges::count(*input.shape, dimension.name, &Dimension::name) > 0;
    };
    return dimension.size < 0 &&
           (dimension.name.empty() || std::ranges::none_of(model.inputs, has_it));
  };
  return static_cast<std::size_t>(std::ranges::count_if(*output.shape, is_open));
}

}  // namespace

bool is_an_input(const Model& model, const ValueInfo& output) {
  return std::ranges::count(model.info().inputs, output.name, &ValueInfo::name) > 0 ||
         std::ranges::count(model.impl().defaulted_inputs, output.name, &ValueInfo::name) > 0;
}

Outputs Lane::run(Engine& engine, const Inputs& inputs, OrtRunOptions* options) {
  if (engine_serial_ != engine.serial()) move_to(engine);
  const bool unmoved = feed(engine, inputs);
  if (leaves_on_device_) return run_leaving(engine, options);
  Slot* slot = free_slot();
  if (slot == nullptr) return run_fresh(engine, options);
  // On an accelerator, binding would copy the inputs once, and later changes would be missed.
  if (unmoved && !slot->binding && engine.traits().cpu_only &&
      std::ranges::count(reusable_, false) == 0) {
    bind(*slot, engine);
  }
  return run_into(*slot, engine, options);
}

void Lane::move_to(const Engine& engine) {
  engine_serial_ = engine.serial();
  leaves_on_device_ = engine.device() != nullptr && std::ranges::count(on_device_, true) > 0;
  feeds_.clear();
  slots_.clear();
  reusable_.clear();
  echoes_.clear();
  fresh_.clear();
  const ModelInfo& model = engine.model().info();
  // Given a buffer of the wrong shape, the CPU provider fails and the run is repeated. A copy
  // from a device compares only sizes, which settles no more than one dimension.
  std::size_t open_allowed = 0;
  if (bound_) open_allowed = engine.traits().cpu_only ? SIZE_MAX : 1;
  // Where a failure spoils the session, no run may be repeated here.
  const bool may_repeat = !engine.traits().spoilt_by_failure;
  for (const ValueInfo& output : model.outputs) {
    fresh_.push_back(own(engine.runtime(), nullptr));
    echoes_.push_back(is_an_input(engine.model(), output));
    reusable_.push_back(may_repeat && output.kind == ValueKind::tensor &&
                        output.dtype != DType::string && !output.optional && !echoes_.back() &&
                        open_dimensions(model, output) <= open_allowed);
  }
  fetches_.resize(model.outputs.size());
}

void Lane::track(Feed& feed, const Input& input) {
  const ValueKind kind = input.value.kind();
  const Tensor* tensor = kind == ValueKind::tensor ? &input.value.tensor() : nullptr;
  // The items of a sequence or a map may have changed in any way.
  const bool alike = tensor != nullptr
                         ? tensor->dtype() == feed.dtype && tensor->shape() == feed.shape
                         : kind == ValueKind::none;
  if (alike && kind == feed.kind && input.name == feed.name) return;
  slots_.clear();
  feed = {.name = input.name, .kind = kind};
  if (tensor == nullptr) return;
  feed.dtype = tensor->dtype();
  feed.shape = tensor->shape();
}

bool Lane::fill_stand_in(Feed& feed, const Tensor& tensor) {
  const auto bytes = tensor.bytes();
  const bool moved = feed.data != nullptr && feed.data != bytes.data();
  if (!moved || bytes.size() > tiny_bytes) return false;
  if (feed.stand_in.kind() == ValueKind::none) {
    feed.stand_in = Tensor::zeros(feed.dtype, feed.shape);
  }
  std::ranges::copy(bytes, static_cast<std::byte*>(TensorAccess::data(feed.stand_in.tensor())));
  return true;
}

bool Lane::feed(Engine& engine, const Inputs& inputs) {
  bool unmoved = true;
  if (feeds_.size() != inputs.size()) slots_.clear();
  feeds_.resize(inputs.size());
  input_names_.clear();
  input_values_.clear();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Feed& feed = feeds_[i];
    track(feed, inputs[i]);
    if (feed.kind == ValueKind::none) continue;
    const Value* value = &inputs[i].value;
    const OrtValue* handle = nullptr;
    if (feed.kind == ValueKind::tensor && value->tensor().on_device()) {
      handle = handle_on(engine, value->tensor());
      if (handle == nullptr) value = &(feed.downloaded = value->tensor().clone());
    }
    if (feed.kind == ValueKind::sequence && value->items().empty()) {
      unmoved = false;
      feed.value = empty_sequence(engine.runtime(), model::input_named(engine.model(), feed.name));
      handle = feed.value.get();
    }
    if (handle == nullptr) {
      // Strings and sequences are copied, so an old wrapper would miss changes to them.
      const bool in_place = feed.kind == ValueKind::tensor && feed.dtype != DType::string;
      if (in_place && engine.traits().cpu_only && fill_stand_in(feed, value->tensor())) {
        value = &feed.stand_in;
      }
      const void* data = in_place ? TensorAccess::data(value->tensor()) : nullptr;
      if (data == nullptr || data != feed.data) {
        for (Slot& slot : slots_) slot.binding.reset();
        unmoved = false;
        feed.value = to_ort(engine.runtime(), *value);
        feed.data = data;
      }
      handle = feed.value.get();
    }
    input_names_.push_back(feed.name.c_str());
    input_values_.push_back(handle);
  }
  return unmoved;
}

void Lane::bind(Slot& slot, Engine& engine) {
  const runtime::Runtime& runtime = engine.runtime();
  OrtIoBinding* raw = nullptr;
  runtime.check(runtime.api().CreateIoBinding(engine.session(), &raw));
  runtime::Owned<OrtIoBinding> binding(raw, runtime.api().ReleaseIoBinding);
  for (std::size_t i = 0; i < input_names_.size(); ++i) {
    runtime.check(runtime.api().BindInput(raw, input_names_[i], input_values_[i]));
  }
  for (std::size_t i = 0; i < slot.outputs.size(); ++i) {
    const auto* buffer = static_cast<const OrtValue*>(TensorAccess::owner(slot.outputs[i]).get());
    runtime.check(runtime.api().BindOutput(raw, engine.output_names()[i], buffer));
  }
  slot.binding = std::move(binding);
}

Lane::Slot* Lane::free_slot() {
  for (Slot& slot : slots_) {
    const auto& values = TensorAccess::values(slot.outputs);
    bool held = !is_sole_owner(values);
    for (std::size_t i = 0; !held && i < reusable_.size(); ++i) {
      held = reusable_[i] && !is_sole_owner(TensorAccess::owner((*values)[i].tensor()));
    }
    if (!held) return &slot;
  }
  return nullptr;
}

void Lane::execute(Engine& engine, OrtRunOptions* options, bool reusing) {
  engine.runtime().check(engine.runtime().api().Run(
      engine.session(), options, input_names_.data(), input_values_.data(), input_values_.size(),
      engine.output_names().data(), fetches_.size(), fetches_.data()));
  for (std::size_t i = 0; i < fetches_.size(); ++i) {
    if (!reusing || !reusable_[i]) fresh_[i] = own(engine.runtime(), fetches_[i]);
  }
}

Value Lane::take(Engine& engine, std::size_t index) {
  Value value = from_ort(engine.runtime(), std::move(fresh_[index]));
  if (echoes_[index]) return clone(value);
  return value;
}

Outputs Lane::run_leaving(Engine& engine, OrtRunOptions* options) {
  Outputs outputs = engine.device()->run_leaving(on_device_, input_names_, input_values_, options);
  std::vector<Value>& values = *TensorAccess::values(outputs);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (echoes_[i]) values[i] = clone(values[i]);
  }
  return outputs;
}

Outputs Lane::run_into(Slot& slot, Engine& engine, OrtRunOptions* options) {
  std::vector<Value>& values = *TensorAccess::values(slot.outputs);
  try {
    if (slot.binding) {
      engine.runtime().check(
          engine.runtime().api().RunWithBinding(engine.session(), options, slot.binding.get()));
      return slot.outputs;
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      void* buffer = reusable_[i] ? TensorAccess::owner(values[i].tensor()).get() : nullptr;
      fetches_[i] = static_cast<OrtValue*>(buffer);
    }
    execute(engine, options, /*reusing=*/true);
  } catch (const runtime::Failure&) {
    // Either an output's size depends on the data, or the run fails anyway and will say so again.
    const Outputs before = std::move(slot.outputs);
    slots_.clear();
    Outputs after = run_fresh(engine, options);
    for (std::size_t i = 0; i < after.size(); ++i) {
      reusable_[i] = reusable_[i] && before[i].shape() == after[i].shape();
    }
    slots_.clear();
    return after;
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!reusable_[i]) values[i] = take(engine, i);
  }
  return slot.outputs;
}

Outputs Lane::run_fresh(Engine& engine, OrtRunOptions* options) {
  std::ranges::fill(fetches_, nullptr);
  execute(engine, options, /*reusing=*/false);
  std::vector<Value> values;
  values.reserve(fetches_.size());
  std::size_t bytes = 0;
  std::size_t reused = 0;
  for (std::size_t i = 0; i < fetches_.size(); ++i) {
    const Value& value = values.emplace_back(take(engine, i));
    if (!reusable_[i]) continue;
    bytes += value.tensor().bytes().size();
    ++reused;
  }
  Outputs outputs = engine.make_outputs(std::move(values));
  if (bound_ ? reused > 0 : reused == outputs.size() && bytes <= small_bytes) {
    if (slots_.size() == max_slots) slots_.erase(slots_.begin());
    slots_.push_back({outputs});
  }
  return outputs;
}

}  // namespace ortwise::engine
