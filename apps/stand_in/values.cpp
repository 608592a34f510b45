#include "stand_in/values.hpp"

#include <algorithm>

#include "engine/empty_sequence.hpp"
#include "stand_in/table.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::stand_in {
namespace {

using engine::OwnedValue;

constexpr int deleter_api = 22;
// Up to this, a copy costs less than sharing, and leaves the buffer free for the next run.
constexpr std::size_t most_copied = 16384;

// The runtime takes a deleter in the form of an allocator.
struct Keeper : OrtAllocator {
  explicit Keeper(Tensor kept) : OrtAllocator(), tensor(std::move(kept)) {
    version = 1;
    Free = [](OrtAllocator* self, void* /*data*/) { delete static_cast<Keeper*>(self); };
    Info = [](const OrtAllocator* /*self*/) { return engine::main_memory(own_runtime()); };
  }

  Tensor tensor;
};

OwnedValue hand_over(const Tensor& tensor) {
  const runtime::Runtime& runtime = own_runtime();
  if (tensor.dtype() == DType::string) return engine::to_ort(runtime, tensor);
  const auto type = static_cast<ONNXTensorElementDataType>(tensor.dtype());
  const Shape& shape = tensor.shape();
  OrtValue* raw = nullptr;
  if (runtime.api_version() >= deleter_api && tensor.bytes().size() > most_copied) {
    auto keeper = std::make_unique<Keeper>(tensor);
    runtime.check(real().CreateTensorWithDataAndDeleterAsOrtValue(
        keeper.get(), TensorAccess::data(tensor), tensor.bytes().size(), shape.data(), shape.size(),
        type, &raw));
    std::ignore = keeper.release();
    return engine::own(runtime, raw);
  }
  runtime.check(real().CreateTensorAsOrtValue(engine::default_allocator(runtime), shape.data(),
                                              shape.size(), type, &raw));
  OwnedValue value = engine::own(runtime, raw);
  void* data = nullptr;
  runtime.check(real().GetTensorMutableData(raw, &data));
  std::ranges::copy(tensor.bytes(), static_cast<std::byte*>(data));
  return value;
}

}  // namespace

std::optional<session::DevicePlace> device_of(const OrtMemoryInfo* memory) {
  OrtMemoryInfoDeviceType type{};
  real().MemoryInfoGetDeviceType(memory, &type);
  if (type == OrtMemoryInfoDeviceType_CPU) return std::nullopt;
  const char* name = nullptr;
  int id = 0;
  own_runtime().check(real().MemoryInfoGetName(memory, &name));
  own_runtime().check(real().MemoryInfoGetId(memory, &id));
  if (std::string_view(name).ends_with("Pinned")) return std::nullopt;
  return session::DevicePlace{name, id};
}

std::optional<session::DevicePlace> device_of(const OrtValue* value) {
  int is_tensor = 0;
  if (value != nullptr) own_runtime().check(real().HasValue(value, &is_tensor));
  if (is_tensor != 0) own_runtime().check(real().IsTensor(value, &is_tensor));
  if (is_tensor == 0) return std::nullopt;
  const OrtMemoryInfo* memory = nullptr;
  own_runtime().check(real().GetTensorMemoryInfo(value, &memory));
  return device_of(memory);
}

Value view_of(const OrtValue* value) {
  return engine::from_ort(own_runtime(), {const_cast<OrtValue*>(value), [](OrtValue* /*kept*/) {}});
}

OwnedValue hand_over(const Value& value, const ValueInfo& declared) {
  if (value.kind() == ValueKind::tensor) return hand_over(value.tensor());
  if (value.items().empty()) return engine::empty_sequence(own_runtime(), declared);
  std::vector<OwnedValue> items;
  std::vector<const OrtValue*> pointers;
  pointers.reserve(value.items().size());
  for (const Value& item : value.items()) {
    pointers.push_back(items.emplace_back(hand_over(item, declared)).get());
  }
  const ONNXType type = value.kind() == ValueKind::map ? ONNX_TYPE_MAP : ONNX_TYPE_SEQUENCE;
  OrtValue* raw = nullptr;
  own_runtime().check(real().CreateValue(pointers.data(), pointers.size(), type, &raw));
  return engine::own(own_runtime(), raw);
}

}  // namespace ortwise::stand_in
