#include "engine/values.hpp"

#include <cstring>

#include <fmt/core.h>

#include "support/base/fork.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::engine {
namespace {

using runtime::Runtime;

OwnedValue strings_to_ort(const Runtime& runtime, const Tensor& tensor) {
  const OrtApi& api = runtime.api();
  OrtValue* raw = nullptr;
  runtime.check(api.CreateTensorAsOrtValue(default_allocator(runtime), tensor.shape().data(),
                                           tensor.shape().size(),
                                           ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, &raw));
  OwnedValue value = own(runtime, raw);
  std::size_t index = 0;
  // By length, since a string may hold zero bytes.
  for (const std::string& text : tensor.data<std::string>()) {
    char* buffer = nullptr;
    runtime.check(api.GetResizedStringTensorElementBuffer(raw, index++, text.size(), &buffer));
    text.copy(buffer, text.size());
  }
  return value;
}

OwnedValue tensor_to_ort(const Runtime& runtime, const Tensor& tensor) {
  if (tensor.dtype() == DType::string) return strings_to_ort(runtime, tensor);
  static std::max_align_t nothing;
  const auto bytes = tensor.bytes();
  void* data = bytes.empty() ? &nothing : TensorAccess::data(tensor);
  OrtValue* raw = nullptr;
  runtime.check(runtime.api().CreateTensorWithDataAsOrtValue(
      main_memory(runtime), data, bytes.size(), tensor.shape().data(), tensor.shape().size(),
      static_cast<ONNXTensorElementDataType>(tensor.dtype()), &raw));
  return own(runtime, raw);
}

Tensor strings_from_ort(const Runtime& runtime, const OrtValue* value, Shape shape) {
  std::vector<std::string> strings(element_count(shape));
  for (std::size_t i = 0; i < strings.size(); ++i) {
    std::size_t length = 0;
    runtime.check(runtime.api().GetStringTensorElementLength(value, i, &length));
    strings[i].resize(length);
    runtime.check(runtime.api().GetStringTensorElement(value, length, i, strings[i].data()));
  }
  return Tensor::from(std::move(strings), std::move(shape));
}

Tensor tensor_from_ort(const Runtime& runtime, OwnedValue value) {
  auto [dtype, shape] = type_of(runtime, value.get());
  if (dtype == DType::string) return strings_from_ort(runtime, value.get(), std::move(shape));
  void* data = nullptr;
  runtime.check(runtime.api().GetTensorMutableData(value.get(), &data));
  const std::span bytes(static_cast<std::byte*>(data), element_count(shape) * element_size(dtype));
  // In a forked child, the allocator's lock may belong to a thread that is not there.
  const auto release = [free = value.get_deleter(), generation = fork_generation()](OrtValue* raw) {
    if (generation == fork_generation()) free(raw);
  };
  return Tensor::adopt(dtype, bytes, std::move(shape),
                       std::shared_ptr<OrtValue>(value.release(), release));
}

}  // namespace

OrtAllocator* default_allocator(const Runtime& runtime) {
  OrtAllocator* allocator = nullptr;
  runtime.check(runtime.api().GetAllocatorWithDefaultOptions(&allocator));
  return allocator;
}

std::vector<OwnedValue> bound_outputs(const Runtime& runtime, const OrtIoBinding* binding) {
  OrtAllocator* allocator = default_allocator(runtime);
  OrtValue** list = nullptr;
  std::size_t count = 0;
  runtime.check(runtime.api().GetBoundOutputValues(binding, allocator, &list, &count));
  std::vector<OwnedValue> values;
  values.reserve(count);
  for (OrtValue* value : std::span(list, count)) values.push_back(own(runtime, value));
  allocator->Free(allocator, static_cast<void*>(list));
  return values;
}

const OrtMemoryInfo* main_memory(const Runtime& runtime) {
  OrtAllocator* allocator = default_allocator(runtime);
  return allocator->Info(allocator);
}

TensorType type_of(const Runtime& runtime, const OrtValue* tensor) {
  const OrtApi& api = runtime.api();
  OrtTensorTypeAndShapeInfo* raw = nullptr;
  runtime.check(api.GetTensorTypeAndShape(tensor, &raw));
  const runtime::Owned<OrtTensorTypeAndShapeInfo> info(raw, api.ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType type{};
  std::size_t rank = 0;
  runtime.check(api.GetTensorElementType(raw, &type));
  runtime.check(api.GetDimensionsCount(raw, &rank));
  Shape shape(rank);
  runtime.check(api.GetDimensions(raw, shape.data(), rank));
  return {static_cast<DType>(type), std::move(shape)};
}

OwnedValue to_ort(const Runtime& runtime, const Value& value) {
  if (value.kind() == ValueKind::none) return own(runtime, nullptr);
  if (value.kind() == ValueKind::tensor) return tensor_to_ort(runtime, value.tensor());
  if (value.items().empty()) throw runtime::Failure("a sequence holds an empty sequence");
  std::vector<OwnedValue> items;
  std::vector<const OrtValue*> pointers;
  pointers.reserve(value.items().size());
  for (const Value& item : value.items()) {
    pointers.push_back(items.emplace_back(to_ort(runtime, item)).get());
    if (pointers.back() == nullptr) throw runtime::Failure("a sequence holds an absent value");
  }
  const ONNXType type = value.kind() == ValueKind::map ? ONNX_TYPE_MAP : ONNX_TYPE_SEQUENCE;
  OrtValue* raw = nullptr;
  runtime.check(runtime.api().CreateValue(pointers.data(), pointers.size(), type, &raw));
  return own(runtime, raw);
}

Value from_ort(const Runtime& runtime, OwnedValue value) {
  const OrtApi& api = runtime.api();
  int present = 0;
  if (value) runtime.check(api.HasValue(value.get(), &present));
  if (present == 0) return {};
  int is_tensor = 0;
  runtime.check(api.IsTensor(value.get(), &is_tensor));
  if (is_tensor != 0) return tensor_from_ort(runtime, std::move(value));

  ONNXType type = ONNX_TYPE_UNKNOWN;
  runtime.check(api.GetValueType(value.get(), &type));
  if (type != ONNX_TYPE_SEQUENCE && type != ONNX_TYPE_MAP) {
    throw runtime::Failure("an output is a sparse or opaque value, which ortwise cannot return");
  }
  std::size_t count = 0;
  runtime.check(api.GetValueCount(value.get(), &count));
  std::vector<Value> items;
  for (int i = 0; std::cmp_less(i, count); ++i) {
    OrtValue* item = nullptr;
    runtime.check(api.GetValue(value.get(), i, default_allocator(runtime), &item));
    items.push_back(from_ort(runtime, own(runtime, item)));
  }
  if (type == ONNX_TYPE_MAP) return Value::map(items.at(0).tensor(), items.at(1).tensor());
  return Value::sequence(std::move(items));
}

}  // namespace ortwise::engine
