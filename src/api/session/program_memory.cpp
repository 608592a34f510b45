#include "api/session/program_memory.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/session/access.hpp"
#include "engine/device.hpp"
#include "graph/one_node.hpp"
#include "machine/providers/catalogue.hpp"
#include "serve/supervisor.hpp"
#include "support/base/fork.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::session {
namespace {

constexpr const char* cannot_reach = "cannot reach the bound memory on the device";

template <class Work>
auto on_device(Work work) {
  try {
    return work();
  } catch (const runtime::Failure& failure) {
    throw Error(ErrorCode::run_failed, cannot_reach, failure.what(), "bind main memory instead");
  }
}

// Some releases cut a long name short.
bool is_at(const std::string& memory, const DevicePlace& place) {
  return !place.memory.empty() && memory.starts_with(place.memory);
}

// As the program named it, if it did, since its stream orders the copies.
Provider provider_for(const DevicePlace& place, std::vector<Provider> known) {
  for (const auto* spec : providers::catalogue()) known.emplace_back(spec->token);
  for (Provider& provider : known) {
    if (!is_at(providers::spec_of(provider).device_memory, place)) continue;
    if (place.id != 0) provider.raw["device_id"] = std::to_string(place.id);
    return provider;
  }
  throw Error(ErrorCode::bad_input, cannot_reach,
              fmt::format("ortwise knows no provider with the memory '{}'", place.memory),
              "bind main memory instead");
}

}  // namespace

std::shared_ptr<engine::Engine> ProgramMemory::engine_at(const DevicePlace& place) {
  const serve::Supervisor& supervisor = SessionAccess::supervisor(session_);
  auto serving = supervisor.table()->routes[serve::general_route].engine;
  if (serving && is_at(serving->traits().device_memory, place) && serving->device() != nullptr &&
      serving->device()->id() == place.id &&
      (runtime_.empty() || serving->candidate().runtime == runtime_)) {
    return serving;
  }
  const ForkFence fence;
  const std::scoped_lock lock(mutex_);
  auto& spare = spare_[place];
  if (!spare) {
    const decide::Context& context = supervisor.context();
    const Candidate wanted{.providers = {provider_for(place, context.request.list)},
                           .settings = {.intra_op_threads = 1},
                           .runtime = runtime_};
    spare = std::make_shared<engine::Engine>(graph::one_node_model("Identity", DType::float32),
                                             host::place_on(context.machine, wanted),
                                             store::Cache(false));
  }
  return spare;
}

Tensor ProgramMemory::borrow(const DevicePlace& place, DType dtype, Shape shape, void* address) {
  return on_device([&] { return engine_at(place)->device()->borrow(dtype, shape, address); });
}

Tensor ProgramMemory::upload(const DevicePlace& place, const Tensor& tensor) {
  return on_device([&] { return engine_at(place)->device()->upload(tensor); });
}

void ProgramMemory::synchronize(const DevicePlace& place) {
  on_device([&] { engine_at(place)->device()->synchronize(); });
}

void write_output(const std::string& name, const Tensor& output, const Tensor& buffer) {
  // ONNX Runtime takes a vector of one for a scalar.
  const bool fits = output.shape() == buffer.shape() || (output.size() == 1 && buffer.size() == 1);
  if (output.dtype() != buffer.dtype() || !fits) {
    throw Error(ErrorCode::bad_input, fmt::format("the output '{}' does not fit its buffer", name),
                fmt::format("it is {}{}, and the buffer is {}{}", to_string(output.dtype()),
                            shape_text(output.shape()), to_string(buffer.dtype()),
                            shape_text(buffer.shape())),
                "give a buffer of that type and shape, or none");
  }
  if (buffer.on_device()) return on_device([&] { engine::link_of(buffer).write(output, buffer); });
  const Tensor source = output.on_device() ? output.clone() : output;
  std::ranges::copy(source.bytes(), static_cast<std::byte*>(TensorAccess::data(buffer)));
}

}  // namespace ortwise::session
