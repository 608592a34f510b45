#include <algorithm>
#include <chrono>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "base/log.hpp"
#include "base/text.hpp"
#include "engine/configuration.hpp"
#include "engine/loading.hpp"
#include "hardware/cpu.hpp"
#include "model/model.hpp"
#include "providers/json.hpp"
#include "store/checksums.hpp"
#include "store/folders.hpp"

namespace ortwise::engine {
namespace {

constexpr const char* graph_name = "model.onnx";
constexpr const char* weights_name = "weights";
// Records of when ONNX Runtime last failed to save a model, or to read what it saved.
constexpr const char* unsavable = "unsavable";

Json this_hour() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::hours(1);
}

bool can_be_stored(const Model& model, const SessionSettings& settings) {
  const auto is_about_saving = [](const auto& entry) {
    return contains(entry.first, "optimized_model") || contains(entry.first, "save_") ||
           entry.first.starts_with("ep.context");
  };
  return model::may_be_stored(model) && !model.impl().ort_format &&
         settings.optimization != Optimization::none &&
         std::ranges::none_of(settings.entries, is_about_saving);
}

std::string key_of(const Model& model, const Candidate& candidate, const store::Cache& cache) {
  // The other settings do not change the graph, so sessions that differ in them share weights.
  const SessionSettings shaping{
      .optimization = candidate.settings.optimization.value_or(Optimization::all),
      .fixed_dimensions = candidate.settings.fixed_dimensions,
      .entries = candidate.settings.entries};
  return join({model::fingerprint(model, cache), libraries_identity(candidate),
               hardware::cpu_identity(), dump_json(providers::settings_json(shaping))},
              "\n");
}

std::string stamps_in(const os::Path& folder) {
  return os::stamp(folder / graph_name).value_or(os::FileStamp{}).text +
         os::stamp(folder / weights_name).value_or(os::FileStamp{}).text;
}

Loaded load_stored(runtime::Runtime& runtime, const os::Path& folder, SessionSettings settings) {
  MappedWeights weights;
  if (const os::Path file = folder / weights_name; os::stamp(file).value_or(os::FileStamp{}).size) {
    weights.add(file, store::sealed_hash(file));
  }
  settings.optimization = Optimization::none;
  const auto options = make_session_options(runtime, settings);
  OrtSession* raw = nullptr;
  runtime.check(runtime.api().CreateSession(runtime.env(), (folder / graph_name).c_str(),
                                            options.get(), &raw));
  return {{raw, runtime.api().ReleaseSession}, std::move(weights), true};
}

// Unset if there is none, or if another process has removed or replaced it since it was checked.
std::optional<Loaded> find_and_load(runtime::Runtime& runtime, const SessionSettings& settings,
                                    const store::Cache& cache, const std::string& key) {
  const std::string checked = stamps_in(cache.path(store::optimised_models, key));
  const auto folder = store::find_sealed(cache, store::optimised_models, key);
  if (!folder) return std::nullopt;
  try {
    Loaded loaded = load_stored(runtime, *folder, settings);
    if (stamps_in(*folder) == checked) return loaded;
  } catch (const runtime::Failure&) {
    if (stamps_in(*folder) != checked) return std::nullopt;
    store::discard(cache, store::optimised_models, key);
    throw;
  } catch (const std::exception& error) {
    log(LogLevel::info, error.what());
  }
  return std::nullopt;
}

OwnedSession load_and_save(runtime::Runtime& runtime, const Model& model, SessionSettings settings,
                           const os::Path& folder) {
  settings.entries["session.optimized_model_external_initializers_file_name"] = weights_name;
  settings.entries["session.save_external_prepacked_constant_initializers"] = "1";
  const auto options = make_session_options(runtime, settings);
  runtime.check(
      runtime.api().SetOptimizedModelFilePath(options.get(), (folder / graph_name).c_str()));
  return load_model(runtime, model, options.get());
}

}  // namespace

Loaded load_through_store(runtime::Runtime& runtime, const Model& model, const Candidate& candidate,
                          const store::Cache& cache) {
  const SessionSettings& settings = candidate.settings;
  const auto plain = [&] {
    MappedWeights weights(model, cache);
    return Loaded{load_model(runtime, model, make_session_options(runtime, settings).get()),
                  std::move(weights)};
  };
  if (!cache.enabled() || !can_be_stored(model, settings)) return plain();
  const std::string key = key_of(model, candidate, cache);
  try {
    if (auto stored = find_and_load(runtime, settings, cache, key)) return std::move(*stored);
    store::Draft draft(cache, store::optimised_models, key, 2 * model.impl().total_bytes);
    if (draft.writable() && cache.get(unsavable, key) != this_hour()) {
      MappedWeights weights(model, cache);
      Loaded loaded{load_and_save(runtime, model, settings, draft.folder()), std::move(weights)};
      // Otherwise new weights could be filed under the old ones' fingerprint.
      model::expect_unchanged(model);
      draft.publish();
      return loaded;
    }
  } catch (const runtime::Failure& failure) {
    log(LogLevel::info,
        fmt::format("no warm start for {}: {}", model.impl().display_name, failure.what()));
    Loaded loaded = plain();
    // Trying again at every open would double its time, but a passing cause deserves one later.
    cache.put(unsavable, key, this_hour());
    return loaded;
  }
  return plain();
}

}  // namespace ortwise::engine
