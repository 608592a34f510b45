// Memory that a program binds, and tensors that stay on a device.

#include <nanobind/stl/vector.h>

#include <ortwise/error.hpp>

#include "api/session/program_memory.hpp"
#include "support/base/tensors.hpp"
#include "value.hpp"

namespace ortwise::python {
namespace {

nb::object array_at(int element_type, Shape shape, std::uintptr_t address) {
  const std::size_t size = element_count(shape);
  const auto [dtype, data] = checked_memory(element_type, size, address);
  return to_array(TensorAccess::make(dtype, std::move(shape), size, data, nullptr));
}

// Of the types that numpy itself lacks, an array may have only the declared one.
Tensor any_tensor(nb::handle object, Borrowed& borrowed) {
  return to_tensor(object, {.name = "a bound value", .dtype = DType::bfloat16}, borrowed);
}

void write_output(const std::string& name, nb::handle output, nb::handle buffer) {
  Borrowed borrowed;
  const Tensor from = any_tensor(output, borrowed);
  const Tensor to = any_tensor(buffer, borrowed);
  const WithoutGil released;
  session::write_output(name, from, to);
}

nb::object download(const Tensor& tensor) {
  return to_array([&] {
    const WithoutGil released;
    return tensor.clone();
  }());
}

}  // namespace

std::pair<DType, void*> checked_memory(int element_type, std::size_t size, std::uintptr_t address) {
  const auto dtype = static_cast<DType>(element_type);
  if (dtype == DType::string || element_size(dtype) == 0) {
    throw Error(ErrorCode::bad_input, "cannot bind that memory",
                "its type, number " + std::to_string(element_type) + ", is not one of numbers",
                "pass the value to run() instead");
  }
  if (address == 0 && size > 0) {
    throw Error(ErrorCode::bad_input, "cannot bind that memory", "its address is null",
                "give the address of its first element");
  }
  return {dtype, reinterpret_cast<void*>(address)};  // NOLINT(performance-no-int-to-ptr)
}

void bind_memory(nb::module_& module) {
  nb::class_<Tensor>(module, "DeviceTensor")
      .def_prop_ro("shape", &Tensor::shape)
      .def("numpy", download);
  module.def("array_at", array_at);
  module.def("write_output", write_output);
  module.def("element_type", [](nb::handle object) {
    Borrowed borrowed;
    return static_cast<int>(any_tensor(object, borrowed).dtype());
  });
}

}  // namespace ortwise::python
