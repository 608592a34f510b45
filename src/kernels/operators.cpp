#include "kernels/operators.hpp"

#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>

#include <onnxruntime_c_api.h>

#include "kernels/node.hpp"

namespace ortwise::kernels {
namespace {

// ONNX Runtime refuses an operator that is newer than itself.
constexpr std::uint32_t oldest_api = 19;

void check(const OrtApi& api, OrtStatus* status) {
  if (status == nullptr) return;
  const std::string message = api.GetErrorMessage(status);
  api.ReleaseStatus(status);
  throw std::runtime_error(message);
}

template <class Work>
OrtStatus* status_of(const OrtApi& api, Work work) {
  try {
    work();
    return nullptr;
  } catch (const std::invalid_argument& error) {
    return api.CreateStatus(ORT_INVALID_ARGUMENT, error.what());
  } catch (const std::exception& error) {
    return api.CreateStatus(ORT_FAIL, error.what());
  }
}

class RuntimeCaller : public Caller {
 public:
  RuntimeCaller(const OrtApi& api, OrtKernelContext* context) : api_(api), context_(context) {}

  [[nodiscard]] std::vector<Operand> inputs() const {
    std::size_t count = 0;
    check(api_, api_.KernelContext_GetInputCount(context_, &count));
    std::vector<Operand> operands(count);
    for (std::size_t i = 0; i < count; ++i) {
      const OrtValue* value = nullptr;
      check(api_, api_.KernelContext_GetInput(context_, i, &value));
      if (value == nullptr) throw std::invalid_argument("an input is missing");
      OrtTensorTypeAndShapeInfo* raw = nullptr;
      check(api_, api_.GetTensorTypeAndShape(value, &raw));
      const std::unique_ptr<OrtTensorTypeAndShapeInfo, decltype(api_.ReleaseTensorTypeAndShapeInfo)>
          type(raw, api_.ReleaseTensorTypeAndShapeInfo);
      std::size_t rank = 0;
      check(api_, api_.GetDimensionsCount(raw, &rank));
      operands[i] = {data_of(const_cast<OrtValue*>(value)), Sizes(rank)};
      check(api_, api_.GetDimensions(raw, operands[i].shape.data(), rank));
    }
    return operands;
  }

  float* allocate_output(const Sizes& shape) override {
    OrtValue* value = nullptr;
    check(api_, api_.KernelContext_GetOutput(context_, 0, shape.data(), shape.size(), &value));
    return data_of(value);
  }

  void in_parallel(Index count, const std::function<void(Index)>& task) override {
    // A task may run out of memory, and nothing may be thrown through the runtime's threads.
    struct Job {
      const std::function<void(Index)>& task;
      std::atomic<bool> failed = false;
    } job{task};
    const auto run = [](void* data, std::size_t number) {
      Job& shared = *static_cast<Job*>(data);
      try {
        if (!shared.failed) shared.task(static_cast<Index>(number));
      } catch (const std::exception&) {
        shared.failed = true;
      }
    };
    check(api_,
          api_.KernelContext_ParallelFor(context_, run, static_cast<std::size_t>(count), 0, &job));
    if (job.failed) throw std::bad_alloc();
  }

 private:
  float* data_of(OrtValue* value) const {
    void* data = nullptr;
    check(api_, api_.GetTensorMutableData(value, &data));
    return static_cast<float*>(data);
  }

  const OrtApi& api_;
  OrtKernelContext* context_;
};

struct Attributes {
  template <class T, class Getter>
  std::vector<T> list(Getter get, const char* name) const {
    std::size_t size = 0;
    check(api, get(info, name, nullptr, &size));
    std::vector<T> values(size);
    check(api, get(info, name, values.data(), &size));
    return values;
  }
  Sizes integers(const char* name) const {
    return list<Index>(api.KernelInfoGetAttributeArray_int64, name);
  }
  std::vector<float> reals(const char* name) const {
    return list<float>(api.KernelInfoGetAttributeArray_float, name);
  }

  const OrtApi& api;
  const OrtKernelInfo* info;
};

using Function = std::function<void(std::span<const Operand>, Caller&)>;

Function convolution(const Attributes& node) {
  return std::bind_front(run_convolution,
                         Convolution::from(node.integers("integers"), node.reals("reals")));
}

Function combine(const Attributes& node) {
  return std::bind_front(run_combine, node.integers("factors").at(0));
}

Function attention(const Attributes& node) {
  return std::bind_front(run_attention,
                         Attention{node.reals("scale").at(0),
                                   {node.integers("q_order"), node.integers("k_order"),
                                    node.integers("v_order"), node.integers("output_order")}});
}

/// Takes any number of float tensors, and gives one.
struct Operator : OrtCustomOp {
  struct Kernel {
    const OrtApi& api;
    Function function;
  };

  Operator(const char* type, Function (*maker)(const Attributes&))
      : OrtCustomOp{}, name(type), make(maker) {
    using Op = const OrtCustomOp*;
    version = oldest_api;
    GetName = [](Op op) { return static_cast<const Operator*>(op)->name; };
    GetExecutionProviderType = [](Op) -> const char* { return nullptr; };
    GetInputTypeCount = GetOutputTypeCount = [](Op) -> std::size_t { return 1; };
    GetInputType =
        GetOutputType = [](Op, std::size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; };
    GetInputCharacteristic = [](Op, std::size_t) { return INPUT_OUTPUT_VARIADIC; };
    GetOutputCharacteristic = [](Op, std::size_t) { return INPUT_OUTPUT_REQUIRED; };
    GetInputMemoryType = [](Op, std::size_t) { return OrtMemTypeDefault; };
    GetVariadicInputMinArity = GetVariadicOutputMinArity = [](Op) { return 1; };
    GetVariadicInputHomogeneity = GetVariadicOutputHomogeneity = [](Op) { return 1; };
    CreateKernelV2 = [](Op op, const OrtApi* api, const OrtKernelInfo* info, void** kernel) {
      return status_of(*api, [&] {
        *kernel = new Kernel{*api, static_cast<const Operator*>(op)->make({*api, info})};
      });
    };
    KernelComputeV2 = [](void* data, OrtKernelContext* context) {
      const Kernel& kernel = *static_cast<const Kernel*>(data);
      return status_of(kernel.api, [&] {
        RuntimeCaller caller(kernel.api, context);
        kernel.function(caller.inputs(), caller);
      });
    };
    KernelDestroy = [](void* kernel) { delete static_cast<Kernel*>(kernel); };
  }

  const char* name;
  Function (*make)(const Attributes&);
};

}  // namespace

OrtStatus* register_operators(const OrtApi& api, OrtSessionOptions* options) {
  static const std::array operators{Operator("Convolution", convolution),
                                    Operator("Combine", combine), Operator("Attention", attention)};
  // A domain must outlive its sessions, so each runtime keeps one for good.
  static auto& domains = *new std::map<const OrtApi*, OrtCustomOpDomain*>;
  static std::mutex mutex;
  return status_of(api, [&] {
    const std::scoped_lock lock(mutex);
    OrtCustomOpDomain*& ours = domains[&api];
    if (ours == nullptr) {
      check(api, api.CreateCustomOpDomain(std::string(domain).c_str(), &ours));
      for (const Operator& op : operators) check(api, api.CustomOpDomain_Add(ours, &op));
    }
    check(api, api.AddCustomOpDomain(options, ours));
  });
}

}  // namespace ortwise::kernels
