// Every way to append a provider. None reaches the real runtime.

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "proxy.hpp"

namespace fake {
namespace {

using Strings = const char* const*;

// The API versions that have a way of appending.
struct Releases {
  int first = 0;
  int last = 1000;
};

struct GenericName {
  std::string_view name;
  std::string_view stem;
  int since = 0;
};

constexpr auto generic_names = std::to_array<GenericName>({
    {"AZURE", "Azure"},
    {"DML", "Dml"},
    {"OpenVINO", "OpenVINO"},
    {"QNN", "QNN"},
    {"XNNPACK", "Xnnpack"},
    {"VitisAI", "VitisAI", 20},
    {"WebGPU", "WebGpu", 20},
    {"CoreML", "CoreML", 21},
    {"MIGraphX", "MIGraphX", 23},
    {"NvTensorRtRtx", "NvTensorRTRTX", 23},
});
constexpr int full_names_since = 22;
constexpr Releases rocm_releases{.last = 22};

std::string full_name(std::string_view stem) { return std::string(stem) + "ExecutionProvider"; }

Options to_options(Strings keys, Strings values, std::size_t count) {
  Options options;
  for (std::size_t i = 0; i < count; ++i) options[keys[i]] = values[i];
  return options;
}

template <class Number>
Options argument(const char* name, Number value) {
  return {{name, std::to_string(value)}};
}

// Records the call, and appends unless there is a `refusal` or the script has one.
OrtStatus* settle(const std::string& call, OrtSessionOptions* session, const Provider& provider,
                  std::string refusal, OrtErrorCode code) {
  const Script script;
  const Json* rule = refusal.empty() ? script.find("append-fails", {provider}) : nullptr;
  if (rule != nullptr) {
    refusal = rule->value("message", "the fake provider cannot start");
    code = ORT_FAIL;
    if (rule->contains("log")) log_to_environment(rule->value("log", ""));
  }
  Json fields{{"provider", provider.name}, {"options", provider.options}};
  if (rule != nullptr || !refusal.empty()) fields["error"] = refusal;
  record(call.c_str(), fields);
  if (fields.contains("error")) return failure(refusal, code);
  Notes<Setup>::of(session)->appended.push_back(provider);
  return nullptr;
}

// Empty if the scripted build has the provider.
std::string absence(const std::string& provider, Releases releases = {}) {
  const Script script;
  const bool present = std::ranges::count(script.providers(), provider) > 0 &&
                       releases.first <= script.api_version() &&
                       script.api_version() <= releases.last;
  return present ? "" : provider + " is not enabled in this build";
}

OrtStatus* by_member(const std::string& suffix, std::string_view stem, OrtSessionOptions* session,
                     const Options& options, Releases releases = {}) {
  return settle("SessionOptionsAppendExecutionProvider_" + suffix, session,
                {full_name(stem), options}, absence(full_name(stem), releases), ORT_FAIL);
}

OrtStatus* by_symbol(const std::string& suffix, OrtSessionOptions* session, const Options& options,
                     Releases releases = {}) {
  const std::string name = full_name(suffix == "DML" ? "Dml" : suffix);
  return settle("OrtSessionOptionsAppendExecutionProvider_" + suffix, session, {name, options},
                absence(name, releases), ORT_FAIL);
}

OrtStatus* by_name(OrtSessionOptions* session, const char* name, Strings keys, Strings values,
                   std::size_t count) noexcept {
  const int version = Script().api_version();
  const auto* known = std::ranges::find_if(generic_names, [&](const GenericName& entry) {
    const bool by_full_name = version >= full_names_since && name == full_name(entry.stem);
    return version >= entry.since && (name == entry.name || by_full_name);
  });
  Provider provider{name, to_options(keys, values, count)};
  std::string refusal = "unknown provider name " + provider.name;
  if (known != generic_names.end()) {
    provider.name = full_name(known->stem);
    refusal = absence(provider.name);
  }
  for (const auto& [key, value] : provider.options) {
    if (key.empty() || value.empty()) refusal = "a provider option has an empty key or value";
  }
  return settle("SessionOptionsAppendExecutionProvider", session, provider, refusal,
                ORT_INVALID_ARGUMENT);
}

// Only ROCm's option object has a public layout, so that one stands for all of them.
template <class Object>
OrtStatus* create_object(Object** out) noexcept {
  *out = reinterpret_cast<Object*>(new (std::nothrow) OrtROCMProviderOptions);
  return nullptr;
}

// As in the real runtime, an update drops the keys of earlier ones.
template <class Object>
OrtStatus* update_object(Object* object, Strings keys, Strings values, std::size_t count) noexcept {
  *Notes<Options>::of(object) = to_options(keys, values, count);
  return nullptr;
}

template <class Object>
void release_object(Object* object) {
  Notes<Options>::forget(object);
  delete reinterpret_cast<OrtROCMProviderOptions*>(object);
}

template <class Create, class Update, class Release>
void override_object(Create& create, Update& update, Release& release) {
  create = create_object;
  update = update_object;
  release = release_object;
}

void override_option_objects(OrtApi& api) {
  override_object(api.CreateCUDAProviderOptions, api.UpdateCUDAProviderOptions,
                  api.ReleaseCUDAProviderOptions);
  override_object(api.CreateTensorRTProviderOptions, api.UpdateTensorRTProviderOptions,
                  api.ReleaseTensorRTProviderOptions);
  override_object(api.CreateDnnlProviderOptions, api.UpdateDnnlProviderOptions,
                  api.ReleaseDnnlProviderOptions);
  override_object(api.CreateCANNProviderOptions, api.UpdateCANNProviderOptions,
                  api.ReleaseCANNProviderOptions);
  override_object(api.CreateROCMProviderOptions, api.UpdateROCMProviderOptions,
                  api.ReleaseROCMProviderOptions);

  api.SessionOptionsAppendExecutionProvider_CUDA_V2 = [](auto session, auto object) noexcept {
    return by_member("CUDA_V2", "CUDA", session, *Notes<Options>::of(object));
  };
  api.SessionOptionsAppendExecutionProvider_TensorRT_V2 = [](auto session, auto object) noexcept {
    return by_member("TensorRT_V2", "Tensorrt", session, *Notes<Options>::of(object));
  };
  api.SessionOptionsAppendExecutionProvider_Dnnl = [](auto session, auto object) noexcept {
    return by_member("Dnnl", "Dnnl", session, *Notes<Options>::of(object));
  };
  api.SessionOptionsAppendExecutionProvider_CANN = [](auto session, auto object) noexcept {
    return by_member("CANN", "CANN", session, *Notes<Options>::of(object));
  };
  api.SessionOptionsAppendExecutionProvider_ROCM = [](auto session, auto object) noexcept {
    Options options = *Notes<Options>::of(object);
    if (object->device_id != 0) options.merge(argument("device_id", object->device_id));
    return by_member("ROCM", "ROCM", session, options, rocm_releases);
  };
}

// Their layouts change between releases, so only the first field is read.
void override_option_structs(OrtApi& api) {
  api.SessionOptionsAppendExecutionProvider_CUDA = [](auto session, auto fields) noexcept {
    return by_member("CUDA", "CUDA", session, argument("device_id", fields->device_id));
  };
  api.SessionOptionsAppendExecutionProvider_TensorRT = [](auto session, auto fields) noexcept {
    return by_member("TensorRT", "Tensorrt", session, argument("device_id", fields->device_id));
  };
  api.SessionOptionsAppendExecutionProvider_MIGraphX = [](auto session, auto fields) noexcept {
    return by_member("MIGraphX", "MIGraphX", session, argument("device_id", fields->device_id));
  };
  api.SessionOptionsAppendExecutionProvider_OpenVINO = [](auto session, auto fields) noexcept {
    const char* type = fields->device_type == nullptr ? "" : fields->device_type;
    return by_member("OpenVINO", "OpenVINO", session, {{"device_type", type}});
  };
}

}  // namespace

void override_providers(OrtApi& api) {
  api.GetAvailableProviders = [](char*** out, int* count) noexcept -> OrtStatus* {
    const auto names = Script().providers();
    *count = static_cast<int>(names.size());
    *out = new (std::nothrow) char*[names.size()];
    std::ranges::transform(names, *out, [](const auto& name) { return ::strdup(name.c_str()); });
    return nullptr;
  };
  api.ReleaseAvailableProviders = [](char** names, int count) noexcept -> OrtStatus* {
    std::for_each_n(names, count, std::free);
    delete[] names;
    return nullptr;
  };

  api.SessionOptionsAppendExecutionProvider = by_name;
  api.SessionOptionsAppendExecutionProvider_OpenVINO_V2 = [](auto session, auto keys, auto values,
                                                             auto count) noexcept {
    return by_member("OpenVINO_V2", "OpenVINO", session, to_options(keys, values, count));
  };
  api.SessionOptionsAppendExecutionProvider_VitisAI = [](auto session, auto keys, auto values,
                                                         auto count) noexcept {
    return by_member("VitisAI", "VitisAI", session, to_options(keys, values, count));
  };
  // Plugins are registered with the real runtime, and are never listed.
  api.SessionOptionsAppendExecutionProvider_V2 = [](auto session, auto, auto devices, auto found,
                                                    auto keys, auto values, auto count) noexcept {
    if (found == 0) return failure("no device was given", ORT_INVALID_ARGUMENT);
    return settle("SessionOptionsAppendExecutionProvider_V2", session,
                  {real().EpDevice_EpName(devices[0]), to_options(keys, values, count)}, "",
                  ORT_FAIL);
  };
  api.GetExecutionProviderApi = [](const char* name, auto, const void** out) noexcept {
    // The first slot of OrtDmlApi.
    static constexpr auto* append = +[](OrtSessionOptions* session, int device) {
      return by_member("DML", "Dml", session, argument("device_id", device));
    };
    const bool present = std::string_view(name) == "DML" && absence(full_name("Dml")).empty();
    *out = present ? static_cast<const void*>(&append) : nullptr;
    return present ? nullptr : failure("that provider is not supported", ORT_INVALID_ARGUMENT);
  };
  override_option_objects(api);
  override_option_structs(api);
}

}  // namespace fake

// A real build that lacks a provider lacks its symbol too. Here the call fails instead.
// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define FAKE_SYMBOL(suffix, Type, name, ...)                                            \
  FAKE_EXPORT OrtStatus* OrtSessionOptionsAppendExecutionProvider_##suffix(             \
      OrtSessionOptions* options, Type name) noexcept {                                 \
    return fake::by_symbol(#suffix, options, fake::argument(#name, name), __VA_ARGS__); \
  }
// NOLINTEND(bugprone-macro-parentheses)

FAKE_SYMBOL(CPU, int, use_arena, {})
FAKE_SYMBOL(ArmNN, int, use_arena, {.last = 24})
FAKE_SYMBOL(Dnnl, int, use_arena, {})
FAKE_SYMBOL(CoreML, std::uint32_t, flags, {})
FAKE_SYMBOL(Nnapi, std::uint32_t, flags, {})
FAKE_SYMBOL(CUDA, int, device_id, {})
FAKE_SYMBOL(DML, int, device_id, {})
FAKE_SYMBOL(MIGraphX, int, device_id, {})
FAKE_SYMBOL(Tensorrt, int, device_id, {})
FAKE_SYMBOL(ROCM, int, device_id, fake::rocm_releases)

// The argument was an int until 1.19 and is a bool since, so only its low byte is defined.
FAKE_EXPORT OrtStatus* OrtSessionOptionsAppendExecutionProvider_ACL(OrtSessionOptions* options,
                                                                    unsigned char flag) {
  const char* name = fake::Script().api_version() < 20 ? "use_arena" : "enable_fast_math";
  return fake::by_symbol("ACL", options, fake::argument(name, flag));
}

FAKE_EXPORT OrtStatus* OrtSessionOptionsAppendExecutionProvider_Tvm(OrtSessionOptions* options,
                                                                    const char* settings) {
  return fake::by_symbol("Tvm", options, {{"settings", settings}}, {.last = 20});
}

FAKE_EXPORT OrtStatus* OrtSessionOptionsAppendExecutionProvider_Rknpu(OrtSessionOptions* options) {
  return fake::by_symbol("Rknpu", options, {});
}

FAKE_EXPORT OrtStatus* OrtSessionOptionsAppendExecutionProvider_VSINPU(OrtSessionOptions* options) {
  return fake::by_symbol("VSINPU", options, {}, {.first = 19});
}
