#include "model/bare_runtime.hpp"

#include <map>
#include <stdexcept>

#include <onnxruntime_c_api.h>

#include "model/model.hpp"
#include "support/base/tensors.hpp"
#include "support/os/library.hpp"

namespace ortwise::test {
namespace {

void check(const OrtApi& api, OrtStatus* status) {
  if (status == nullptr) return;
  const std::string message = api.GetErrorMessage(status);
  api.ReleaseStatus(status);
  throw std::runtime_error(message);
}

struct Loaded {
  const OrtApi* api = nullptr;
  OrtEnv* environment = nullptr;
};

const OrtApiBase& base_of(const std::string& name) {
  void* entry = os::Library(real_runtime(name)).symbol("OrtGetApiBase");
  return *reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
}

Loaded load(const std::string& name) {
  // Never destroyed, as the environments that it holds are never released.
  static auto& all = *new std::map<std::string, Loaded>;
  Loaded& loaded = all[name];
  if (loaded.api != nullptr) return loaded;
  const OrtApi& api = *base_of(name).GetApi(19);
  check(api, api.CreateEnv(ORT_LOGGING_LEVEL_FATAL, "test", &loaded.environment));
  loaded.api = &api;
  return loaded;
}

Tensor copy_of(const OrtApi& api, OrtValue* value) {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  check(api, api.GetTensorTypeAndShape(value, &info));
  const std::shared_ptr<OrtTensorTypeAndShapeInfo> owner(info, api.ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType type{};
  std::size_t rank = 0;
  void* data = nullptr;
  check(api, api.GetTensorElementType(info, &type));
  check(api, api.GetDimensionsCount(info, &rank));
  Shape shape(rank);
  check(api, api.GetDimensions(info, shape.data(), rank));
  check(api, api.GetTensorMutableData(value, &data));
  return TensorAccess::make(static_cast<DType>(type), shape, element_count(shape), data, {})
      .clone();
}

}  // namespace

BareSession::BareSession(const Model& model, const Options& options)
    : model_(model), api_(load(options.runtime).api) {
  const OrtApi& api = *api_;
  OrtSessionOptions* settings = nullptr;
  check(api, api.CreateSessionOptions(&settings));
  const std::shared_ptr<OrtSessionOptions> owner(settings, api.ReleaseSessionOptions);
  check(api, api.SetIntraOpNumThreads(settings, 1));
  check(api, api.SetSessionGraphOptimizationLevel(
                 settings, options.optimise ? ORT_ENABLE_ALL : ORT_DISABLE_ALL));
  if (options.add_operators != nullptr) check(api, options.add_operators(api, settings));
  check(api, api.SetOptimizedModelFilePath(settings, options.save_as.c_str()));
  const OrtEnv* environment = load(options.runtime).environment;
  const Model::Impl& source = model.impl();
  OrtSession* session = nullptr;
  check(api, source.file.empty()
                 ? api.CreateSessionFromArray(environment, source.bytes.data(), source.bytes.size(),
                                              settings, &session)
                 : api.CreateSession(environment, source.file.c_str(), settings, &session));
  session_.reset(session, api.ReleaseSession);
}

std::vector<Tensor> BareSession::run(const Inputs& inputs) const {
  const OrtApi& api = *api_;
  OrtMemoryInfo* memory = nullptr;
  check(api, api.CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
  std::vector<std::shared_ptr<void>> owners;
  owners.emplace_back(memory, api.ReleaseMemoryInfo);
  std::vector<const char*> input_names;
  std::vector<OrtValue*> values;
  for (const Input& input : inputs) {
    const Tensor& tensor = input.value.tensor();
    input_names.push_back(input.name.c_str());
    check(api, api.CreateTensorWithDataAsOrtValue(
                   memory, TensorAccess::data(tensor), tensor.bytes().size(), tensor.shape().data(),
                   tensor.shape().size(), static_cast<ONNXTensorElementDataType>(tensor.dtype()),
                   &values.emplace_back()));
    owners.emplace_back(values.back(), api.ReleaseValue);
  }
  std::vector<const char*> output_names;
  for (const ValueInfo& output : model_.info().outputs) output_names.push_back(output.name.c_str());
  std::vector<OrtValue*> results(output_names.size());
  check(api, api.Run(session_.get(), nullptr, input_names.data(), values.data(), values.size(),
                     output_names.data(), results.size(), results.data()));
  std::vector<Tensor> outputs;
  for (OrtValue* result : results) {
    owners.emplace_back(result, api.ReleaseValue);
    outputs.push_back(copy_of(api, result));
  }
  return outputs;
}

std::string version_of(const std::string& runtime) { return base_of(runtime).GetVersionString(); }

Path save_as_ort(const Model& model) {
  Path file = scratch() / "converted.ort";
  const BareSession session(model, {.save_as = file});
  return file;
}

}  // namespace ortwise::test
