#include "stand_in/served.hpp"

#include <algorithm>
#include <sstream>

#include <fmt/core.h>

#include "api/session/access.hpp"
#include "engine/device.hpp"
#include "graph/recipe.hpp"
#include "model/model.hpp"
#include "serve/supervisor.hpp"
#include "stand_in/run_options.hpp"
#include "stand_in/table.hpp"
#include "support/base/log.hpp"
#include "support/base/text.hpp"

namespace ortwise::stand_in {
namespace {

using engine::OwnedValue;

bool is_own(const engine::Engine& engine) { return &engine.runtime() == &own_runtime(); }

std::shared_ptr<engine::Engine> serving(const Session& session) {
  return SessionAccess::supervisor(session).table()->routes[serve::general_route].engine;
}

std::size_t output_index(const ModelInfo& model, const char* name) {
  const std::string_view wanted = name != nullptr ? name : "";
  const auto found = std::ranges::find(model.outputs, wanted, &ValueInfo::name);
  if (found != model.outputs.end()) return static_cast<std::size_t>(found - model.outputs.begin());
  throw runtime::Failure(fmt::format("Invalid output name: {}", wanted), ORT_INVALID_ARGUMENT);
}

void tell(const Session& session, std::string_view when) {
  if (!log_enabled(LogLevel::info)) return;
  std::ostringstream text;
  text << session.report();
  log(LogLevel::info, fmt::format("{} {}:\n{}", when,
                                  SessionAccess::supervisor(session).model().impl().display_name,
                                  trim(text.str())));
}

}  // namespace

Served::Served(const Model& model, const Options& options)
    : session_(Session::open(model, options)),
      memory_(session_, own_runtime().path()),
      held_(serving(session_)) {
  const Candidate& winner = held_->candidate();
  const bool lacks_inputs = graph::has_pass(winner.recipe, graph::freeze_weights_name);
  if (!is_own(*held_) || lacks_inputs || !winner.variant.empty()) held_ = own_cpu();
  tell(session_, "serving");
}

Served::~Served() {
  if (const runtime::Owned<OrtStatus> failure{status_of([this] { tell(session_, "closing"); }),
                                              real().ReleaseStatus}) {
    log(LogLevel::debug, real().GetErrorMessage(failure.get()));
  }
}

OrtSession* Served::handle() const { return held_->session(); }

// It is the reference too, where it can be. From the store, it takes no memory until it runs.
std::shared_ptr<engine::Engine> Served::own_cpu() {
  const std::scoped_lock lock(mutex_);
  serve::Supervisor& supervisor = SessionAccess::supervisor(session_);
  auto cpu = supervisor.cpu_for_a_moment().engine;
  if (is_own(*cpu)) return own_cpu_ = cpu;
  if (own_cpu_) return own_cpu_;
  Candidate candidate = supervisor.context().cpu;
  candidate.runtime = own_runtime().path();
  candidate.settings.optimization = Optimization::none;
  return own_cpu_ = std::make_shared<engine::Engine>(supervisor.held().loadable(), candidate,
                                                     supervisor.cache());
}

// The C API has no call for it, but a binding holds and gives out such handles.
OwnedValue Served::share(const OrtValue* value) const {
  OrtIoBinding* raw = nullptr;
  own_runtime().check(real().CreateIoBinding(handle(), &raw));
  const runtime::Owned<OrtIoBinding> binding(raw, real().ReleaseIoBinding);
  own_runtime().check(real().BindOutput(raw, "shared", value));
  return std::move(engine::bound_outputs(own_runtime(), raw).at(0));
}

Value Served::borrow(const OrtValue* value) {
  const auto device = device_of(value);
  if (!device) return view_of(value);
  auto [dtype, shape] = engine::type_of(own_runtime(), value);
  void* address = nullptr;
  own_runtime().check(real().GetTensorMutableData(const_cast<OrtValue*>(value), &address));
  return memory_.borrow(*device, dtype, std::move(shape), address);
}

OwnedValue Served::deliver(const Outputs& outputs, const Fetch& fetch) {
  const std::size_t index = output_index(session_.model(), fetch.name);
  const Value& value = outputs.value(index);
  const bool is_numeric =
      value.kind() == ValueKind::tensor && value.tensor().dtype() != DType::string;
  if (is_numeric && fetch.buffer != nullptr) {
    const Tensor buffer = borrow(fetch.buffer).tensor();
    if (!fetch.is_reused || value.tensor().shape() == buffer.shape()) {
      session::write_output(fetch.name, value.tensor(), buffer);
      return engine::own(own_runtime(), nullptr);
    }
  }
  if (is_numeric && fetch.device) {
    return share(engine::handle_of(memory_.upload(*fetch.device, value.tensor())));
  }
  const bool is_elsewhere = is_numeric && value.tensor().on_device();
  return hand_over(is_elsewhere ? value.tensor().clone() : value, session_.model().outputs[index]);
}

std::vector<OwnedValue> Served::run(const OrtRunOptions* options, std::span<const Feed> feeds,
                                    std::span<const Fetch> fetches) {
  const auto wishes = Beside<RunWishes>::find(options);
  const auto how = wishes ? wishes->for_one_run() : RunOptions();
  if (!how) return run_unchecked(options, feeds, fetches);
  if (fetches.empty()) {
    throw runtime::Failure("At least one output should be requested.", ORT_INVALID_ARGUMENT);
  }
  std::vector<std::string> on_device;
  for (const Fetch& fetch : fetches) {
    const ValueInfo& output = session_.model().outputs[output_index(session_.model(), fetch.name)];
    if (fetch.buffer != nullptr && !fetch.is_reused &&
        (output.kind != ValueKind::tensor || output.dtype == DType::string)) {
      log_once(LogLevel::warning, "buffer of strings",
               "a run is left to ONNX Runtime, unverified, because it has a buffer for an output "
               "that is not numbers");
      return run_unchecked(options, feeds, fetches);
    }
    if (fetch.device || device_of(fetch.buffer)) on_device.emplace_back(fetch.name);
  }
  Inputs inputs;
  inputs.reserve(feeds.size());
  for (const auto& [name, value] : feeds)
    inputs.push_back({name != nullptr ? name : "", borrow(value)});
  const Outputs outputs = SessionAccess::run(session_, inputs, on_device, *how);
  std::vector<OwnedValue> values;
  values.reserve(fetches.size());
  for (const Fetch& fetch : fetches) values.push_back(deliver(outputs, fetch));
  return values;
}

// Never on a recipe, nor on an engine that has lost its place.
std::vector<OwnedValue> Served::run_unchecked(const OrtRunOptions* options,
                                              std::span<const Feed> feeds,
                                              std::span<const Fetch> fetches) {
  auto engine = serving(session_);
  if (!engine || !is_own(*engine) || !engine->candidate().recipe.empty()) engine = own_cpu();
  std::vector<const char*> names;
  std::vector<const OrtValue*> inputs;
  std::vector<OrtValue*> outputs;
  for (const Feed& feed : feeds) {
    names.push_back(feed.name);
    inputs.push_back(feed.value);
  }
  for (const Fetch& fetch : fetches) {
    names.push_back(fetch.name);
    outputs.push_back(fetch.buffer);
  }
  const auto lock = engine->exclude();
  own_runtime().check(real().Run(engine->session(), options, names.data(), inputs.data(),
                                 inputs.size(), names.data() + inputs.size(), outputs.size(),
                                 outputs.data()));
  std::vector<OwnedValue> values;
  for (std::size_t i = 0; i < fetches.size(); ++i) {
    const Fetch& fetch = fetches[i];
    OwnedValue& value =
        values.emplace_back(engine::own(own_runtime(), fetch.buffer ? nullptr : outputs[i]));
    if (!value || !fetch.device) continue;
    value = share(engine::handle_of(memory_.upload(*fetch.device, view_of(value.get()).tensor())));
  }
  return values;
}

}  // namespace ortwise::stand_in
