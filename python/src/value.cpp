#include "value.hpp"

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "model/inputs.hpp"

namespace ortwise::python {
namespace {

// `type` is the part of the declared one that is still to be read, such as "map(int64,float32))".
Value to_value(nb::handle object, std::string_view type, const ValueInfo& declared,
               Borrowed& borrowed) {
  constexpr std::string_view sequence = "sequence(";
  if (object.is_none()) return {};
  if (type.starts_with(sequence)) {
    if (!PyList_Check(object.ptr()) && !PyTuple_Check(object.ptr())) {
      refuse_type(object, declared, "a list");
    }
    std::vector<Value> items;
    for (const nb::handle item : object) {
      items.push_back(to_value(item, type.substr(sequence.size()), declared, borrowed));
    }
    return Value::sequence(std::move(items));
  }
  if (!type.starts_with("map(")) return to_tensor(object, declared, borrowed);

  // ONNX Runtime takes a list of one dict as that dict.
  if (PyList_Check(object.ptr()) && nb::len(object) == 1) {
    return to_value(nb::object(object[0]), type, declared, borrowed);
  }
  if (!PyDict_Check(object.ptr())) refuse_type(object, declared, "a dict");
  const auto map = nb::borrow<nb::dict>(object);
  const ValueInfo key{.name = declared.name,
                      .dtype = type.starts_with("map(string") ? DType::string : DType::int64};
  Tensor keys = to_tensor(map.keys(), key, borrowed);
  return Value::map(std::move(keys), to_tensor(map.values(), declared, borrowed));
}

}  // namespace

void refuse_type(nb::handle object, const ValueInfo& declared, const char* wanted) {
  throw Error(ErrorCode::bad_input, fmt::format("input '{}' takes {}", declared.name, wanted),
              fmt::format("a value of type {} came", nb::inst_name(object).c_str()),
              fmt::format("give it {}", wanted));
}

Inputs to_inputs(nb::handle feed, const Model& model, Borrowed& borrowed) {
  if (!PyDict_Check(feed.ptr())) {
    if (!nb::hasattr(feed, "keys")) {
      throw nb::type_error("the inputs must be a dict of names and values");
    }
    return to_inputs(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(feed), model, borrowed);
  }
  Inputs inputs;
  inputs.reserve(static_cast<std::size_t>(PyDict_Size(feed.ptr())));
  borrowed.reserve(borrowed.size() + inputs.capacity());
  PyObject* key = nullptr;
  PyObject* item = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(feed.ptr(), &position, &key, &item) != 0;) {
    if (!PyUnicode_Check(key)) throw nb::type_error("the name of an input must be a str");
    Py_ssize_t length = 0;
    const char* name = PyUnicode_AsUTF8AndSize(key, &length);
    if (name == nullptr) throw nb::python_error();
    const ValueInfo& declared = model::input_named(model, {name, static_cast<std::size_t>(length)});
    inputs.push_back(
        {declared.name, to_value(nb::borrow(item), declared.type, declared, borrowed)});
  }
  return inputs;
}

nb::object to_python(const Value& value) {
  if (value.kind() == ValueKind::tensor) return to_array(value.tensor());
  if (value.kind() == ValueKind::none) return nb::none();
  nb::list items;
  for (const Value& item : value.items()) items.append(to_python(item));
  if (value.kind() == ValueKind::sequence) return items;
  const auto keys = nb::borrow<nb::list>(items[0].attr("tolist")());
  const auto values = nb::borrow<nb::list>(items[1].attr("tolist")());
  nb::dict map;
  for (std::size_t i = 0; i < keys.size(); ++i) map[nb::object(keys[i])] = nb::object(values[i]);
  return map;
}

}  // namespace ortwise::python
