#include "engine/profiled_session.hpp"

#include <fstream>

#include <nlohmann/json.hpp>

#include "engine/configuration.hpp"
#include "engine/recipes.hpp"
#include "engine/values.hpp"
#include "kernels/operators.hpp"
#include "support/base/json.hpp"
#include "support/base/text.hpp"

namespace ortwise::engine {

ProfiledSession::ProfiledSession(const Model& model, const Candidate& candidate)
    : model_(model), runtime_(runtime::Runtime::load(candidate.runtime)) {
  SessionSettings settings = candidate.settings;
  settings.optimization = Optimization::none;
  // Another session's turn comes as soon as a run is over.
  settings.spinning = Spinning::during_run;
  std::erase_if(settings.entries, [](const auto& entry) { return is_about_saving(entry.first); });
  const auto options = make_session_options(runtime_, settings);
  runtime_.check(kernels::register_operators(runtime_.api(), options.get()));
  runtime_.check(
      runtime_.api().EnableProfiling(options.get(), (folder_.path() / "profile").c_str()));
  session_ = load_model(runtime_, model, options.get());
}

std::vector<Value> ProfiledSession::run(const Inputs& inputs) {
  std::vector<const char*> input_names;
  std::vector<OwnedValue> owned;
  std::vector<const OrtValue*> given;
  for (const Input& input : inputs) {
    OwnedValue value = to_ort(runtime_, input.value);
    if (!value) continue;
    input_names.push_back(input.name.c_str());
    given.push_back(owned.emplace_back(std::move(value)).get());
  }
  std::vector<const char*> names;
  names.reserve(model_.info().outputs.size());
  for (const ValueInfo& output : model_.info().outputs) names.push_back(output.name.c_str());
  std::vector<OrtValue*> raw(names.size());
  runtime_.check(runtime_.api().Run(session_.get(), nullptr, input_names.data(), given.data(),
                                    given.size(), names.data(), names.size(), raw.data()));
  std::vector<Value> outputs;
  outputs.reserve(raw.size());
  for (OrtValue* value : raw) outputs.push_back(from_ort(runtime_, own(runtime_, value)));
  return outputs;
}

std::vector<std::map<std::string, double>> ProfiledSession::end_profile(std::string_view prefix) {
  OrtAllocator* allocator = nullptr;
  char* file = nullptr;
  runtime_.check(runtime_.api().GetAllocatorWithDefaultOptions(&allocator));
  runtime_.check(runtime_.api().SessionEndProfiling(session_.get(), allocator, &file));
  std::ifstream events(file);
  allocator->Free(allocator, file);

  // Each event has a line, and a large graph has too many to parse those that do not matter.
  constexpr std::string_view suffix = "_kernel_time";
  std::vector<std::map<std::string, double>> runs(1);
  for (std::string line; std::getline(events, line);) {
    if (contains(line, "\"model_run\"")) runs.emplace_back();
    if (!contains(line, prefix) || !contains(line, suffix)) continue;
    const Json event = Json::parse(line.substr(0, line.rfind('}') + 1), nullptr, false);
    const std::string name = event.is_object() ? event.value("name", "") : "";
    if (!name.starts_with(prefix) || !name.ends_with(suffix)) continue;
    runs.back()[name.substr(prefix.size(), name.size() - prefix.size() - suffix.size())] +=
        event.value("dur", 0.0) / 1000;
  }
  runs.pop_back();
  return runs;
}

}  // namespace ortwise::engine
