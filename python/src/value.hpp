#pragma once

#include <vector>

#include <ortwise/model.hpp>

#include "module.hpp"

namespace ortwise::python {

void import_numpy();

/// The arrays that tensors read in place. Another thread may drop them while a run goes on.
using Borrowed = std::vector<nb::object>;

/// An array keeps its type, and is copied only if it is not dense. Lists and Python's own scalars
/// take the declared type. Throws bad_input.
[[nodiscard]] Tensor to_tensor(nb::handle object, const ValueInfo& declared, Borrowed& borrowed);
/// Shares the tensor's elements, unless they are strings.
[[nodiscard]] nb::object to_array(const Tensor& tensor);

/// Reads a mapping of input names to values of any kind.
[[nodiscard]] Inputs to_inputs(nb::handle feed, const Model& model, Borrowed& borrowed);
/// An array, a list, a dict or None.
[[nodiscard]] nb::object to_python(const Value& value);

/// Of memory that a program names by ONNX's number for its type, and its address. Throws bad_input.
[[nodiscard]] std::pair<DType, void*> checked_memory(int element_type, std::size_t size,
                                                     std::uintptr_t address);

[[noreturn]] void refuse_type(nb::handle object, const ValueInfo& declared, const char* wanted);

}  // namespace ortwise::python
