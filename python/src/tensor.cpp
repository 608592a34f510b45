#include <array>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/base/tensors.hpp"
#include "value.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>

namespace ortwise::python {
namespace {

// By ONNX's numbers. The types from bfloat16 on come from the package ml_dtypes.
constexpr std::array numpy_types{NPY_NOTYPE, NPY_FLOAT32, NPY_UINT8,     NPY_INT8,
                                 NPY_UINT16, NPY_INT16,   NPY_INT32,     NPY_INT64,
                                 NPY_OBJECT, NPY_BOOL,    NPY_FLOAT16,   NPY_FLOAT64,
                                 NPY_UINT32, NPY_UINT64,  NPY_COMPLEX64, NPY_COMPLEX128};

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

// A new reference, which numpy's constructors take over. Null for an undefined type.
PyArray_Descr* descriptor_of(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  if (dtype == DType::undefined) return nullptr;
  if (index < numpy_types.size()) return PyArray_DescrFromType(numpy_types.at(index));
  nb::object found =
      nb::module_::import_("ortwise._model").attr("extended_dtype")(to_text(to_string(dtype)));
  return reinterpret_cast<PyArray_Descr*>(found.release().ptr());
}

DType element_type(nb::handle array, const ValueInfo& declared) {
  const int number = PyArray_TYPE(as_array(array));
  for (std::size_t i = 1; i < numpy_types.size(); ++i) {
    if (numpy_types[i] == number) return static_cast<DType>(i);
  }
  // `long` and `long long` differ in their numbers, even where they are the same.
  for (std::size_t i = 1; i < numpy_types.size() && PyTypeNum_ISINTEGER(number); ++i) {
    if (PyArray_EquivTypenums(numpy_types[i], number) != 0) return static_cast<DType>(i);
  }
  const char kind = PyArray_DESCR(as_array(array))->kind;
  if (kind == 'U' || kind == 'S' || kind == 'T') return DType::string;
  auto name = nb::cast<std::string>(array.attr("dtype").attr("name"));
  std::erase(name, '_');
  if (name == to_string(declared.dtype)) return declared.dtype;
  throw Error(ErrorCode::bad_input, fmt::format("input '{}' has the wrong type", declared.name),
              fmt::format("expected {}, and {} came", to_string(declared.dtype), name),
              fmt::format("convert it to {}", to_string(declared.dtype)));
}

std::string bytes_of(nb::handle item) {
  const nb::object bytes =
      PyBytes_Check(item.ptr())
          ? nb::borrow(item)
          : checked(PyUnicode_AsEncodedString(nb::str(item).ptr(), "utf-8", "surrogateescape"));
  return {PyBytes_AsString(bytes.ptr()), nb::len(bytes)};
}

nb::object from_plain_data(nb::handle object, const ValueInfo& declared) {
  PyObject* array = PyArray_FromAny(object.ptr(), descriptor_of(declared.dtype), 0, 0,
                                    NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST, nullptr);
  if (array != nullptr) return nb::steal(array);
  nb::python_error failure;
  if (!failure.matches(PyExc_ValueError) && !failure.matches(PyExc_TypeError) &&
      !failure.matches(PyExc_OverflowError)) {
    throw std::move(failure);
  }
  throw Error(
      ErrorCode::bad_input,
      fmt::format("input '{}' is not an array of {}", declared.name, to_string(declared.dtype)),
      nb::str(failure.value()).c_str(), "give lists of equal lengths, with values of that type");
}

nb::object dense_array(nb::handle object, const ValueInfo& declared) {
  PyObject* raw = object.ptr();
  if (PyArray_Check(raw) && PyArray_ISCARRAY_RO(as_array(object))) return nb::borrow(object);
  if (nb::hasattr(object, "__array__") || PyMemoryView_Check(raw)) {
    return checked(PyArray_CheckFromAny(raw, nullptr, 0, 0,
                                        NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED, nullptr));
  }
  // ONNX Runtime's OrtValue.
  if (nb::hasattr(object, "numpy")) return dense_array(object.attr("numpy")(), declared);
  if (PySequence_Check(raw) == 0 && PyNumber_Check(raw) == 0) {
    refuse_type(object, declared, "an array or a list");
  }
  return from_plain_data(object, declared);
}

void release_owner(PyObject* capsule) {
  delete static_cast<std::shared_ptr<void>*>(PyCapsule_GetPointer(capsule, nullptr));
}

nb::object new_array(const Tensor& tensor, void* elements) {
  static_assert(sizeof(npy_intp) == sizeof(Shape::value_type));
  const Shape& shape = tensor.shape();
  return checked(PyArray_NewFromDescr(
      &PyArray_Type, descriptor_of(tensor.dtype()), static_cast<int>(shape.size()),
      reinterpret_cast<const npy_intp*>(shape.data()), nullptr, elements,
      elements != nullptr ? NPY_ARRAY_CARRAY : 0, nullptr));
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
}

Tensor to_tensor(nb::handle object, const ValueInfo& declared, Borrowed& borrowed) {
  if (!PyArray_Check(object.ptr()) && nb::isinstance<Tensor>(object))
    return nb::cast<Tensor>(object);
  nb::object array = dense_array(object, declared);
  PyArrayObject* raw = as_array(array);
  const DType dtype = element_type(array, declared);
  const std::span dimensions(PyArray_DIMS(raw), static_cast<std::size_t>(PyArray_NDIM(raw)));
  Shape shape(dimensions.begin(), dimensions.end());
  if (dtype == DType::string) {
    std::vector<std::string> strings;
    for (const nb::handle item : array.attr("ravel")().attr("tolist")()) {
      strings.push_back(bytes_of(item));
    }
    return Tensor::from(std::move(strings), std::move(shape));
  }
  const std::size_t size = element_count(shape);
  borrowed.push_back(std::move(array));
  return TensorAccess::make(dtype, std::move(shape), size, PyArray_DATA(raw), nullptr);
}

nb::object to_array(const Tensor& tensor) {
  if (tensor.on_device()) return nb::cast(tensor, nb::rv_policy::copy);
  if (tensor.dtype() == DType::string) {
    nb::object array = new_array(tensor, nullptr);
    auto* slot = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
    for (const std::string& text : tensor.data<std::string>()) {
      nb::object item =
          checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
      Py_XDECREF(std::exchange(*slot++, item.release().ptr()));
    }
    return array;
  }
  if (tensor.size() == 0) return new_array(tensor, nullptr);
  // While the array holds the owner, the session does not use that buffer again.
  nb::object array = new_array(tensor, TensorAccess::data(tensor));
  auto owner = std::make_unique<std::shared_ptr<void>>(TensorAccess::owner(tensor));
  nb::object base = checked(PyCapsule_New(owner.get(), nullptr, release_owner));
  std::ignore = owner.release();
  if (PyArray_SetBaseObject(as_array(array), base.release().ptr()) != 0) throw nb::python_error();
  return array;
}

}  // namespace ortwise::python
