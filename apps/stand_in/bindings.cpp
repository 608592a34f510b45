// The program's IoBindings. Each is a real one, which holds the outputs for the program to fetch.
// What is bound is kept here too, since a run goes through the routing table.

#include <algorithm>
#include <set>

#include "api/session/access.hpp"
#include "machine/providers/catalogue.hpp"
#include "serve/supervisor.hpp"
#include "stand_in/served.hpp"
#include "stand_in/table.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::stand_in {
namespace {

struct Slot {
  std::string name;
  /// For an output that the program has given no buffer for, null until the first run.
  engine::OwnedValue value{nullptr, nullptr};
  std::optional<session::DevicePlace> device;
  bool is_reused = false;
};

struct Bound {
  /// Null once the program has released the session, as some do before its bindings.
  std::weak_ptr<Served> served;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;

  [[nodiscard]] std::shared_ptr<Served> owner() const {
    if (auto alive = served.lock()) return alive;
    throw runtime::Failure("the binding's session has been released", ORT_INVALID_ARGUMENT);
  }
};

void put(std::vector<Slot>& slots, Slot slot) {
  const auto same = std::ranges::find(slots, slot.name, &Slot::name);
  (same == slots.end() ? slots.emplace_back() : *same) = std::move(slot);
}

// Such a provider is in the list only if the program's own runtime has accepted it.
bool was_asked_for_a_device(const Served& served) {
  const auto& asked = SessionAccess::supervisor(served.session()).context().options.fallback;
  return !asked.empty() && !providers::spec_of(asked.front()).device_memory.empty();
}

void bind_input(Bound& bound, const char* name, const OrtValue* value) {
  const auto served = bound.owner();
  const auto device = device_of(value);
  // The runtime copies an input to the device as it is bound, and programs then reuse the memory.
  const Value seen = !device && was_asked_for_a_device(*served) ? view_of(value) : Value();
  const bool copies = seen.kind() == ValueKind::tensor;
  put(bound.inputs, {name, copies ? hand_over(clone(seen), {}) : served->share(value), device});
}

void run(Served& served, const OrtRunOptions* options, OrtIoBinding* binding, Bound& bound) {
  std::vector<Served::Feed> feeds;
  feeds.reserve(bound.inputs.size());
  for (const Slot& slot : bound.inputs) feeds.push_back({slot.name.c_str(), slot.value.get()});
  std::vector<Served::Fetch> fetches;
  fetches.reserve(bound.outputs.size());
  for (const Slot& slot : bound.outputs) {
    fetches.push_back({slot.name.c_str(), slot.value.get(), slot.device, slot.is_reused});
  }
  auto values = served.run(options, feeds, fetches);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i]) continue;
    own_runtime().check(real().BindOutput(binding, fetches[i].name, values[i].get()));
    // Later runs write into it, so a program may fetch it once and read it after each.
    bound.outputs[i].value = std::move(values[i]);
    bound.outputs[i].is_reused = true;
  }
}

void synchronize(const Bound& bound, const std::vector<Slot>& slots) {
  std::set<session::DevicePlace> places;
  for (const Slot& slot : slots) {
    if (slot.device) places.insert(*slot.device);
  }
  for (const auto& place : places) bound.owner()->memory().synchronize(place);
}

}  // namespace

void serve_bindings(OrtApi& table) {
  table.CreateIoBinding = [](OrtSession* session, OrtIoBinding** made) noexcept {
    if (OrtStatus* status = real().CreateIoBinding(session, made)) return status;
    return status_of([&] {
      const auto served = Beside<Served>::find(session);
      if (served) Beside<Bound>::exchange(*made, std::make_shared<Bound>(Bound{served}));
    });
  };
  // The session that the program holds may not be on the device that it asked for.
  table.CreateAllocator = [](const OrtSession* session, const OrtMemoryInfo* memory,
                             OrtAllocator** made) noexcept {
    return status_of([&]() -> OrtStatus* {
      runtime::Owned<OrtStatus> failure(real().CreateAllocator(session, memory, made),
                                        real().ReleaseStatus);
      const auto served = failure ? Beside<Served>::find(session) : nullptr;
      const auto device =
          served && was_asked_for_a_device(*served) ? device_of(memory) : std::nullopt;
      if (!device) return failure.release();
      return real().CreateAllocator(served->memory().engine_at(*device)->session(), memory, made);
    });
  };
  table.ReleaseIoBinding = [](OrtIoBinding* binding) {
    Beside<Bound>::exchange(binding, nullptr);
    real().ReleaseIoBinding(binding);
  };
  table.BindInput = [](OrtIoBinding* binding, const char* name, const OrtValue* value) noexcept {
    const auto bound = Beside<Bound>::find(binding);
    if (!bound) return real().BindInput(binding, name, value);
    return status_of([&] { bind_input(*bound, name, value); });
  };
  watch<Bound>(table.BindOutput, [](Bound& bound, const char* name, const OrtValue* value) {
    int has_buffer = 0;
    own_runtime().check(real().HasValue(value, &has_buffer));
    put(bound.outputs,
        has_buffer != 0 ? Slot{name, bound.owner()->share(value), device_of(value)} : Slot{name});
  });
  watch<Bound>(table.BindOutputToDevice,
               [](Bound& bound, const char* name, const OrtMemoryInfo* memory) {
                 put(bound.outputs, {.name = name, .device = device_of(memory)});
               });
  watch<Bound>(table.SynchronizeBoundInputs,
               [](Bound& bound) { synchronize(bound, bound.inputs); });
  watch<Bound>(table.SynchronizeBoundOutputs,
               [](Bound& bound) { synchronize(bound, bound.outputs); });
  table.ClearBoundInputs = [](OrtIoBinding* binding) noexcept {
    real().ClearBoundInputs(binding);
    if (const auto bound = Beside<Bound>::find(binding)) bound->inputs.clear();
  };
  table.ClearBoundOutputs = [](OrtIoBinding* binding) noexcept {
    real().ClearBoundOutputs(binding);
    if (const auto bound = Beside<Bound>::find(binding)) bound->outputs.clear();
  };
  table.RunWithBinding = [](OrtSession* session, const OrtRunOptions* options,
                            const OrtIoBinding* binding) noexcept {
    const auto bound = Beside<Bound>::find(binding);
    if (!bound) return real().RunWithBinding(session, options, binding);
    return status_of([&] {
      const auto served = Beside<Served>::find(session);
      if (!served) throw runtime::Failure("the binding is another session's", ORT_INVALID_ARGUMENT);
      run(*served, options, const_cast<OrtIoBinding*>(binding), *bound);
    });
  };
}

}  // namespace ortwise::stand_in
