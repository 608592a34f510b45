// The ways in which a program names a provider. Programs learn from the outcome what the machine
// has, so it is the runtime's own, unless another runtime can serve in its place unnoticed.

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include <ortwise/host.hpp>

#include "engine/values.hpp"
#include "machine/providers/catalogue.hpp"
#include "stand_in/core.hpp"
#include "stand_in/session_options.hpp"
#include "stand_in/table.hpp"
#include "support/base/text.hpp"

namespace ortwise::stand_in {
namespace {

using providers::OrtOptions;
using Texts = const char* const*;

// A program that is told of a device goes on to use its memory, which only its own runtime reaches.
bool is_offered_elsewhere(const providers::ProviderSpec& spec) {
  if (!spec.device_memory.empty()) return false;
  const EnvironmentUse environment;
  const Host host = detect_host({.preferred = own_runtime().path()});
  return std::ranges::count(host.available_providers, spec.ort_name) > 0;
}

// `in_runtime` is for the case that the session is left to it.
OrtStatus* append(OrtSessionOptions* options, std::string_view name,
                  const std::function<OrtOptions()>& given,
                  const std::function<OrtStatus*()>& in_runtime) noexcept {
  return status_of([&]() -> OrtStatus* {
    const auto wishes = is_inside_runtime ? nullptr : Beside<SessionWishes>::find(options);
    if (!wishes) return in_runtime();
    const providers::ProviderSpec* spec = nullptr;
    try {
      spec = &providers::spec_of(name);
    } catch (const Error& error) {
      OrtStatus* status = in_runtime();
      if (status == nullptr) wishes->obstacle = error.message();
      return status;
    }
    // Even a call that fails would take the provider bridge from the runtime that has it.
    const bool is_own = std::ranges::count(own_runtime().providers(), spec->ort_name) > 0;
    if (is_own) {
      if (OrtStatus* status = in_runtime()) return status;
    } else if (!is_offered_elsewhere(*spec)) {
      throw runtime::Failure(
          fmt::format("{} execution provider is not enabled in this build.", spec->label),
          ORT_FAIL);
    }
    wishes->providers.push_back({spec->token, given(), is_own});
    return nullptr;
  });
}

OrtOptions paired(Texts keys, Texts values, std::size_t count) {
  OrtOptions options;
  for (std::size_t i = 0; i < count; ++i) {
    if (keys[i] != nullptr && values[i] != nullptr) options[keys[i]] = values[i];
  }
  return options;
}

// Those that differ from a new object's. The runtime gives them all as "key=value;...".
template <class Options>
OrtOptions changed(const Options* given, auto create, auto to_text, auto release) {
  const auto entries = [&](const Options* options) {
    OrtAllocator* allocator = engine::default_allocator(own_runtime());
    char* text = nullptr;
    own_runtime().check(to_text(options, allocator, &text));
    std::vector<std::string> pieces = split(text, ';');
    allocator->Free(allocator, text);
    return pieces;
  };
  Options* fresh = nullptr;
  own_runtime().check(create(&fresh));
  const runtime::Owned<Options> owned(fresh, release);
  const std::vector<std::string> defaults = entries(fresh);
  OrtOptions options;
  for (const std::string& entry : entries(given)) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string::npos || std::ranges::count(defaults, entry) > 0) continue;
    options[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return options;
}

std::string address_text(const void* address) {
  return std::to_string(reinterpret_cast<std::uintptr_t>(address));
}

OrtOptions read(const OrtCUDAProviderOptions& given) {
  OrtOptions options{{"device_id", std::to_string(given.device_id)}};
  if (given.cudnn_conv_algo_search != OrtCudnnConvAlgoSearchExhaustive) {
    const bool is_heuristic = given.cudnn_conv_algo_search == OrtCudnnConvAlgoSearchHeuristic;
    options["cudnn_conv_algo_search"] = is_heuristic ? "HEURISTIC" : "DEFAULT";
  }
  if (given.gpu_mem_limit != 0 && given.gpu_mem_limit < INT64_MAX) {
    options["gpu_mem_limit"] = std::to_string(given.gpu_mem_limit);
  }
  if (given.arena_extend_strategy == 1) options["arena_extend_strategy"] = "kSameAsRequested";
  if (given.do_copy_in_default_stream == 0) options["do_copy_in_default_stream"] = "0";
  if (given.has_user_compute_stream != 0) {
    options["user_compute_stream"] = address_text(given.user_compute_stream);
  }
  if (given.tunable_op_enable != 0) options["tunable_op_enable"] = "1";
  if (given.tunable_op_tuning_enable != 0) options["tunable_op_tuning_enable"] = "1";
  return options;
}

// Older programs write "GPU_FP16".
OrtOptions openvino_device(const char* device) {
  const auto parts = split(device != nullptr ? device : "", '_');
  OrtOptions options;
  if (!parts.empty()) options["device_type"] = parts[0];
  if (parts.size() > 1) options["precision"] = parts[1];
  return options;
}

OrtOptions read(const OrtOpenVINOProviderOptions& given) {
  OrtOptions options = openvino_device(given.device_type);
  if (given.num_of_threads > 0) options["num_of_threads"] = std::to_string(given.num_of_threads);
  if (given.cache_dir != nullptr && *given.cache_dir != 0) options["cache_dir"] = given.cache_dir;
  if (given.context != nullptr) options["context"] = address_text(given.context);
  if (given.enable_opencl_throttling != 0) options["enable_opencl_throttling"] = "true";
  return options;
}

// What the one argument of an exported function says.
OrtOptions read(std::string_view name, std::uintptr_t argument) {
  const auto number = static_cast<int>(argument);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (name == "OpenVINO") return openvino_device(reinterpret_cast<const char*>(argument));
  if (name == "CUDA" || name == "Tensorrt" || name == "MIGraphX" || name == "ROCM") {
    return {{"device_id", std::to_string(number)}};
  }
  return name == "Dnnl" && number == 0 ? OrtOptions{{"use_arena", "0"}} : OrtOptions();
}

}  // namespace

void watch_providers(OrtApi& table) {
  using Session = OrtSessionOptions;
  table.SessionOptionsAppendExecutionProvider = [](Session* to, const char* name, Texts keys,
                                                   Texts values, std::size_t count) noexcept {
    return append(
        to, name != nullptr ? name : "", [&] { return paired(keys, values, count); },
        [&] {
          return real().SessionOptionsAppendExecutionProvider(to, name, keys, values, count);
        });
  };
#define ORTWISE_BY_KEYS(function, name)                                                    \
  table.function = [](Session* to, Texts keys, Texts values, std::size_t count) noexcept { \
    return append(                                                                         \
        to, name, [&] { return paired(keys, values, count); },                             \
        [&] { return real().function(to, keys, values, count); });                         \
  }
  ORTWISE_BY_KEYS(SessionOptionsAppendExecutionProvider_OpenVINO_V2, "openvino");
  ORTWISE_BY_KEYS(SessionOptionsAppendExecutionProvider_VitisAI, "vitis");
#undef ORTWISE_BY_KEYS
#define ORTWISE_BY_OBJECT(function, name, reading)                                                \
  table.function = [](Session* to, auto* given) noexcept {                                        \
    return append(to, name, [&] { return reading; }, [&] { return real().function(to, given); }); \
  }
  ORTWISE_BY_OBJECT(SessionOptionsAppendExecutionProvider_CUDA, "cuda", read(*given));
  ORTWISE_BY_OBJECT(SessionOptionsAppendExecutionProvider_OpenVINO, "openvino", read(*given));
  ORTWISE_BY_OBJECT(
      SessionOptionsAppendExecutionProvider_CUDA_V2, "cuda",
      changed(given, real().CreateCUDAProviderOptions, real().GetCUDAProviderOptionsAsString,
              real().ReleaseCUDAProviderOptions));
  ORTWISE_BY_OBJECT(
      SessionOptionsAppendExecutionProvider_TensorRT_V2, "tensorrt",
      changed(given, real().CreateTensorRTProviderOptions,
              real().GetTensorRTProviderOptionsAsString, real().ReleaseTensorRTProviderOptions));
#undef ORTWISE_BY_OBJECT
}

}  // namespace ortwise::stand_in

OrtStatus* ortwise_stand_in_append(const char* name, OrtwiseAppend own, OrtSessionOptions* options,
                                   std::uintptr_t argument) {
  using namespace ortwise::stand_in;
  const auto wishes = Beside<SessionWishes>::find(options);
  // A program that has not linked the runtime has no way of its own to that.
  if (own == nullptr && wishes) {
    const std::string exported = std::string("OrtSessionOptionsAppendExecutionProvider_") + name;
    own = reinterpret_cast<OrtwiseAppend>(own_runtime().symbol(exported.c_str()));
  }
  const std::string_view provider = name;
  if (wishes && provider == "CPU" && static_cast<int>(argument) == 0)
    wishes->settings.cpu_arena = false;
  if (wishes && provider == "Tvm") wishes->obstacle = "it names TVM";
  return append(
      options, provider, [&] { return read(provider, argument); },
      [&] {
        return own != nullptr ? own(options, argument)
                              : real().CreateStatus(ORT_FAIL, "this build lacks that provider");
      });
}
