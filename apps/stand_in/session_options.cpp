#include "stand_in/session_options.hpp"

#include <fmt/core.h>

#include "stand_in/table.hpp"
#include "stand_in/values.hpp"
#include "support/base/text.hpp"

namespace ortwise::stand_in {
namespace {

using Wishes = SessionWishes;

// What is left at its default is chosen by ortwise, or by the model's plan.
std::optional<int> unless_default(int threads) {
  return threads > 0 ? std::optional(threads) : std::nullopt;
}

void set_level(Wishes& wishes, GraphOptimizationLevel level) {
  std::optional<Optimization>& wanted = wishes.settings.optimization;
  switch (level) {
    case ORT_DISABLE_ALL: wanted = Optimization::none; break;
    case ORT_ENABLE_BASIC: wanted = Optimization::basic; break;
    case ORT_ENABLE_EXTENDED: wanted = Optimization::extended; break;
    case ORT_ENABLE_ALL: wanted.reset(); break;
    default: wishes.obstacle = "its optimisation level is ORT_ENABLE_LAYOUT";
  }
}

void add_library(Wishes& wishes, const os::Path& library) {
  wishes.settings.custom_op_libraries.push_back(absolute(library));
  if (library.has_parent_path()) return;
  wishes.obstacle =
      fmt::format("the custom-op library {} is for the system's loader to find", library.string());
}

void watch_settings(OrtApi& table) {
  watch<Wishes>(table.SetIntraOpNumThreads,
                [](Wishes& w, int count) { w.settings.intra_op_threads = unless_default(count); });
  watch<Wishes>(table.SetInterOpNumThreads,
                [](Wishes& w, int count) { w.settings.inter_op_threads = unless_default(count); });
  watch<Wishes>(table.SetSessionExecutionMode,
                [](Wishes& w, ExecutionMode mode) { w.is_parallel = mode == ORT_PARALLEL; });
  watch<Wishes>(table.SetSessionGraphOptimizationLevel,
                [](Wishes& w, GraphOptimizationLevel level) { set_level(w, level); });
  watch<Wishes>(table.EnableMemPattern, [](Wishes& w) { w.settings.memory_pattern.reset(); });
  watch<Wishes>(table.DisableMemPattern, [](Wishes& w) { w.settings.memory_pattern = false; });
  watch<Wishes>(table.EnableCpuMemArena, [](Wishes& w) { w.settings.cpu_arena.reset(); });
  watch<Wishes>(table.DisableCpuMemArena, [](Wishes& w) { w.settings.cpu_arena = false; });
  watch<Wishes>(table.AddSessionConfigEntry, [](Wishes& w, const char* key, const char* value) {
    w.settings.entries[key] = value;
  });
  watch<Wishes>(table.AddFreeDimensionOverrideByName,
                [](Wishes& w, const char* name, std::int64_t size) {
                  w.settings.fixed_dimensions.emplace(name, size);
                });
  watch<Wishes>(table.RegisterCustomOpsLibrary,
                [](Wishes& w, const char* file, void** /*handle*/) { add_library(w, file); });
  watch<Wishes>(table.RegisterCustomOpsLibrary_V2,
                [](Wishes& w, const char* file) { add_library(w, file); });
  watch<Wishes>(table.SessionOptionsSetLoadCancellationFlag, [](Wishes& w, bool cancels) {
    if (cancels) w.loading.request_stop();
    if (!cancels && w.loading.stop_requested()) w.loading = {};
  });
}

void add_weight(Wishes& wishes, model::Amendments::ByName<Tensor>& weights, const char* name,
                const OrtValue* value) {
  if (device_of(value)) {
    wishes.obstacle = fmt::format("the initializer {} lies on a device", name);
  } else {
    weights[name] = view_of(value).tensor();
  }
}

void watch_amendments(OrtApi& table) {
  watch<Wishes>(table.AddFreeDimensionOverride, [](Wishes& w, const char* name, std::int64_t size) {
    w.amendments.denotations.emplace(lower(name), size);
  });
  watch<Wishes>(table.AddInitializer, [](Wishes& w, const char* name, const OrtValue* value) {
    add_weight(w, w.amendments.initializers, name, value);
  });
  watch<Wishes>(
      table.AddExternalInitializers,
      [](Wishes& w, const char* const* names, const OrtValue* const* values, std::size_t count) {
        for (std::size_t i = 0; i < count; ++i) {
          add_weight(w, w.amendments.external_initializers, names[i], values[i]);
        }
      });
  watch<Wishes>(table.AddExternalInitializersFromFilesInMemory,
                [](Wishes& w, const char* const* names, char* const* contents,
                   const std::size_t* sizes, std::size_t count) {
                  for (std::size_t i = 0; i < count; ++i) {
                    w.amendments.data_files[names[i]] = {contents[i], sizes[i]};
                  }
                });
}

void watch_obstacles(OrtApi& table) {
#define ORTWISE_RULES_OUT(function) \
  watch<Wishes>(table.function, [](Wishes& w, auto...) { w.obstacle = #function " was called"; })
  ORTWISE_RULES_OUT(AddCustomOpDomain);
  ORTWISE_RULES_OUT(DisablePerSessionThreads);
  ORTWISE_RULES_OUT(EnableOrtCustomOps);
  ORTWISE_RULES_OUT(RegisterCustomOpsUsingFunction);
  ORTWISE_RULES_OUT(SessionOptionsAppendExecutionProvider_V2);
  ORTWISE_RULES_OUT(SessionOptionsSetCustomCreateThreadFn);
  ORTWISE_RULES_OUT(SessionOptionsSetEpSelectionPolicy);
  ORTWISE_RULES_OUT(SessionOptionsSetEpSelectionPolicyDelegate);
  ORTWISE_RULES_OUT(SetOptimizedModelFilePath);
  ORTWISE_RULES_OUT(SetUserLoggingFunction);
  // Providers whose options come in a form that ortwise does not read.
  ORTWISE_RULES_OUT(SessionOptionsAppendExecutionProvider_CANN);
  ORTWISE_RULES_OUT(SessionOptionsAppendExecutionProvider_Dnnl);
  ORTWISE_RULES_OUT(SessionOptionsAppendExecutionProvider_MIGraphX);
  ORTWISE_RULES_OUT(SessionOptionsAppendExecutionProvider_ROCM);
  ORTWISE_RULES_OUT(SessionOptionsAppendExecutionProvider_TensorRT);
#undef ORTWISE_RULES_OUT
  watch<Wishes>(table.EnableProfiling, [](Wishes& w, auto...) { w.is_profiled = true; });
  watch<Wishes>(table.DisableProfiling, [](Wishes& w) { w.is_profiled = false; });
  watch<Wishes>(table.SetDeterministicCompute, [](Wishes& w, bool is_on) {
    if (is_on) w.obstacle = "SetDeterministicCompute was called";
  });
  watch<Wishes>(table.SetSessionLogSeverityLevel, [](Wishes& w, int level) {
    if (level == 0 || level == 1) w.obstacle = "its log level asks for the runtime's own log";
  });
}

}  // namespace

void watch_session_options(OrtApi& table) {
  follow<Wishes>(table.CreateSessionOptions, table.ReleaseSessionOptions);
  table.CloneSessionOptions = [](const OrtSessionOptions* from, OrtSessionOptions** made) noexcept {
    if (OrtStatus* status = real().CloneSessionOptions(from, made)) return status;
    return status_of([&] {
      const auto wishes = Beside<Wishes>::find(from);
      Beside<Wishes>::exchange(*made, wishes ? std::make_shared<Wishes>(*wishes) : nullptr);
    });
  };
  watch_settings(table);
  watch_amendments(table);
  watch_obstacles(table);
}

}  // namespace ortwise::stand_in
