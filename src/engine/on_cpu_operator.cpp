#include "engine/on_cpu_operator.hpp"

#include <cstring>
#include <map>
#include <mutex>

#include "engine/configuration.hpp"
#include "engine/loading.hpp"
#include "engine/values.hpp"
#include "graph/recipe.hpp"

namespace ortwise::engine {
namespace {

// Runs the model in its node's attribute, in a session of its own.
class Kernel {
 public:
  Kernel(runtime::Runtime& runtime, const OrtKernelInfo* info)
      : runtime_(runtime), model_(read_model(info)) {
    const auto options =
        make_session_options(runtime_, {.intra_op_threads = 1, .optimization = Optimization::none});
    session_ = load_model(runtime_, model_, options.get());
    for (const ValueInfo& input : model_.info().inputs) inputs_.push_back(input.name.c_str());
    for (const ValueInfo& output : model_.info().outputs) outputs_.push_back(output.name.c_str());
  }

  [[nodiscard]] const OrtApi& api() const { return runtime_.api(); }

  void compute(OrtKernelContext* context) const {
    std::vector<const OrtValue*> feeds(inputs_.size());
    for (std::size_t i = 0; i < feeds.size(); ++i) {
      runtime_.check(api().KernelContext_GetInput(context, i, &feeds[i]));
    }
    std::vector<OrtValue*> fetches(outputs_.size());
    runtime_.check(api().Run(session_.get(), nullptr, inputs_.data(), feeds.data(), feeds.size(),
                             outputs_.data(), outputs_.size(), fetches.data()));
    std::vector<OwnedValue> results;
    results.reserve(fetches.size());
    for (OrtValue* fetch : fetches) results.push_back(own(runtime_, fetch));
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Value result = from_ort(runtime_, std::move(results[i]));
      const Shape& shape = result.tensor().shape();
      const auto bytes = result.tensor().bytes();
      OrtValue* output = nullptr;
      runtime_.check(
          api().KernelContext_GetOutput(context, i, shape.data(), shape.size(), &output));
      ONNXTensorElementDataType type{};
      OrtTensorTypeAndShapeInfo* raw = nullptr;
      runtime_.check(api().GetTensorTypeAndShape(output, &raw));
      const runtime::Owned<OrtTensorTypeAndShapeInfo> declared(raw,
                                                               api().ReleaseTensorTypeAndShapeInfo);
      runtime_.check(api().GetTensorElementType(raw, &type));
      // A model from anywhere may have such a node, and the copy must fit.
      if (static_cast<DType>(type) != result.tensor().dtype() ||
          result.tensor().dtype() == DType::string) {
        throw std::invalid_argument("an OnCpu node's model gives another type than is declared");
      }
      void* data = nullptr;
      runtime_.check(api().GetTensorMutableData(output, &data));
      if (!bytes.empty()) std::memcpy(data, bytes.data(), bytes.size());
    }
  }

 private:
  [[nodiscard]] Model read_model(const OrtKernelInfo* info) const {
    std::size_t size = 0;
    runtime_.check(api().KernelInfoGetAttribute_string(info, "model", nullptr, &size));
    std::vector<std::byte> bytes(size);
    runtime_.check(api().KernelInfoGetAttribute_string(
        info, "model", reinterpret_cast<char*>(bytes.data()), &size));
    // ONNX Runtime adds a NUL.
    bytes.pop_back();
    return Model::from_bytes(std::move(bytes));
  }

  runtime::Runtime& runtime_;
  Model model_;
  OwnedSession session_{nullptr, nullptr};
  std::vector<const char*> inputs_;
  std::vector<const char*> outputs_;
};

template <class Work>
OrtStatus* status_of(const OrtApi& api, Work work) {
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return api.CreateStatus(ORT_FAIL, error.what());
  }
}

/// Takes and gives any number of tensors, of any types.
struct Operator : OrtCustomOp {
  explicit Operator(runtime::Runtime& owner) : OrtCustomOp{}, runtime(owner) {
    using Op = const OrtCustomOp*;
    version = runtime::oldest_api;
    GetName = [](Op) { return "OnCpu"; };
    GetExecutionProviderType = [](Op) -> const char* { return nullptr; };
    GetInputTypeCount = GetOutputTypeCount = [](Op) -> std::size_t { return 1; };
    GetInputType =
        GetOutputType = [](Op, std::size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; };
    GetInputCharacteristic =
        GetOutputCharacteristic = [](Op, std::size_t) { return INPUT_OUTPUT_VARIADIC; };
    GetInputMemoryType = [](Op, std::size_t) { return OrtMemTypeDefault; };
    GetVariadicInputMinArity = GetVariadicOutputMinArity = [](Op) { return 1; };
    GetVariadicInputHomogeneity = GetVariadicOutputHomogeneity = [](Op) { return 0; };
    // The pass declares the outputs. Without this, ONNX Runtime would give them an input's type.
    InferOutputShapeFn = [](Op, OrtShapeInferContext*) -> OrtStatus* { return nullptr; };
    CreateKernelV2 = [](Op op, const OrtApi* api, const OrtKernelInfo* info, void** kernel) {
      return status_of(
          *api, [&] { *kernel = new Kernel(static_cast<const Operator*>(op)->runtime, info); });
    };
    KernelComputeV2 = [](void* data, OrtKernelContext* context) {
      const Kernel& kernel = *static_cast<const Kernel*>(data);
      return status_of(kernel.api(), [&] { kernel.compute(context); });
    };
    KernelDestroy = [](void* kernel) { delete static_cast<Kernel*>(kernel); };
  }

  runtime::Runtime& runtime;
  OrtCustomOpDomain* domain = nullptr;
};

}  // namespace

void register_on_cpu_operator(runtime::Runtime& runtime, OrtSessionOptions* options) {
  // A domain must outlive its sessions, so each runtime keeps one for good.
  static auto& operators = *new std::map<const runtime::Runtime*, Operator>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const OrtApi& api = runtime.api();
  Operator& op = operators.try_emplace(&runtime, runtime).first->second;
  if (op.domain == nullptr) {
    runtime.check(api.CreateCustomOpDomain(std::string(graph::on_cpu_domain).c_str(), &op.domain));
    runtime.check(api.CustomOpDomain_Add(op.domain, &op));
  }
  runtime.check(api.AddCustomOpDomain(options, op.domain));
}

}  // namespace ortwise::engine
