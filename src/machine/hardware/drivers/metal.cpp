#ifdef __APPLE__

#include <string_view>

#include "machine/hardware/drivers.hpp"
#include "machine/hardware/drivers/symbol.hpp"

namespace ortwise::hardware {
namespace {

using Object = void*;

// Objective-C's runtime is plain C, so no Objective-C compiler is needed.
class Messenger {
 public:
  template <class Result, class... Arguments>
  Result send(Object receiver, const char* name, Arguments... arguments) const {
    void* selector = function_in<void*(const char*)>(runtime_, "sel_registerName")(name);
    return function_in<Result(Object, void*, Arguments...)>(runtime_, "objc_msgSend")(
        receiver, selector, arguments...);
  }

  [[nodiscard]] std::vector<Object> items(Object array) const {
    std::vector<Object> all(send<unsigned long>(array, "count"));
    for (unsigned long i = 0; i < all.size(); ++i)
      all[i] = send<Object>(array, "objectAtIndex:", i);
    return all;
  }

  [[nodiscard]] std::string_view class_name(Object object) const {
    return function_in<const char*(Object)>(runtime_, "object_getClassName")(object);
  }

 private:
  os::Library runtime_{"/usr/lib/libobjc.A.dylib"};
};

bool has_neural_engine(const Messenger& objc) {
  const os::Library coreml("/System/Library/Frameworks/CoreML.framework/CoreML");
  // It came with macOS 14.
  auto* list = reinterpret_cast<Object (*)()>(coreml.symbol("MLAllComputeDevices"));
  return list != nullptr && std::ranges::any_of(objc.items(list()), [&](Object device) {
           return objc.class_name(device) == "MLNeuralEngineComputeDevice";
         });
}

}  // namespace

DriverAnswer call_metal(const os::Path& library) {
  const os::Library metal(library);
  const Messenger objc;
  DriverAnswer answer;
  for (Object device : objc.items(function_in<Object()>(metal, "MTLCopyAllDevices")())) {
    const auto* name = objc.send<const char*>(objc.send<Object>(device, "name"), "UTF8String");
    answer.adapters.push_back(
        {.name = name == nullptr ? "" : name,
         .memory_bytes = objc.send<std::uint64_t>(device, "recommendedMaxWorkingSetSize"),
         .integrated = objc.send<bool>(device, "hasUnifiedMemory")});
  }
  if (has_neural_engine(objc)) answer.adapters.push_back({.neural_engine = true});
  return answer;
}

}  // namespace ortwise::hardware

#endif
