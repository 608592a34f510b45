#include "api/c/tensors.hpp"

#include <algorithm>
#include <span>

#include "api/c/status.hpp"

ortwise_outputs::ortwise_outputs(ortwise::Outputs results) : results_(std::move(results)) {
  tensors.reserve(results_.size());
  for (std::size_t i = 0; i < results_.size(); ++i) {
    add(results_.name(i).c_str(), results_.value(i));
  }
}

void ortwise_outputs::add(const char* name, const ortwise::Value& value) {
  for (const ortwise::Value& item : value.items()) add(name, item);
  if (value.kind() != ortwise::ValueKind::tensor) return;
  const ortwise::Tensor& tensor = value.tensor();
  std::span bytes = tensor.bytes();
  if (tensor.dtype() == ortwise::DType::string) {
    auto& views = strings_.emplace_back();
    for (const auto& text : tensor.data<std::string>()) views.push_back({text.data(), text.size()});
    bytes = std::as_bytes(std::span(views));
  }
  tensors.push_back({name, static_cast<std::int32_t>(tensor.dtype()), tensor.shape().data(),
                     tensor.shape().size(), bytes.data(), bytes.size()});
}

namespace ortwise::c {
namespace {

Tensor read_strings(const ortwise_tensor& input, Shape shape) {
  if (input.bytes % sizeof(ortwise_string) != 0) {
    throw Error(ErrorCode::bad_input, "its size is not a whole number of strings",
                "the elements of a string tensor are ortwise_string structs",
                "set 'bytes' to their number times sizeof(ortwise_string)");
  }
  std::vector<std::string> strings;
  for (const ortwise_string& text : std::span(static_cast<const ortwise_string*>(input.data),
                                              input.bytes / sizeof(ortwise_string))) {
    if (text.size > 0) expect_pointer(text.data, "a string's data");
    strings.emplace_back(std::string_view(text.data, text.size));
  }
  return Tensor::from(std::move(strings), std::move(shape));
}

Tensor read_tensor(const ortwise_tensor& input) try {
  if (input.rank > 0) expect_pointer(input.shape, "shape");
  if (input.bytes > 0) expect_pointer(input.data, "data");
  const auto dtype = static_cast<DType>(input.dtype);
  if (to_string(dtype) == to_string(DType::undefined)) {
    throw Error(ErrorCode::bad_input, std::to_string(input.dtype) + " is not an element type",
                "the types have ONNX's numbers", "set 'dtype' to one such as ORTWISE_FLOAT32");
  }
  Shape shape(input.shape, input.shape + input.rank);
  if (dtype == DType::string) return read_strings(input, std::move(shape));
  return Tensor::view(dtype, {static_cast<const std::byte*>(input.data), input.bytes},
                      std::move(shape));
} catch (const Error& error) {
  throw Error(error.code(), "input '" + std::string(input.name) + "': " + error.message(),
              error.cause(), error.remedy());
}

// Replaces the tensors of that name with the one value that they make.
void gather(const ValueInfo& declared, Inputs& inputs) {
  std::vector<Value> items;
  for (const Input& input : inputs) {
    if (input.name == declared.name) items.push_back(input.value);
  }
  std::erase_if(inputs, [&](const Input& input) { return input.name == declared.name; });
  if (items.empty() && declared.optional) return;
  if (declared.kind == ValueKind::sequence) {
    inputs.push_back({declared.name, Value::sequence(std::move(items))});
  } else if (items.size() == 2) {
    inputs.push_back({declared.name, Value::map(items[0].tensor(), items[1].tensor())});
  } else {
    throw Error(ErrorCode::bad_input, "input '" + declared.name + "' is a map",
                "it takes 2 tensors, and " + std::to_string(items.size()) + " came",
                "pass its keys and then its values, both under its name");
  }
}

}  // namespace

Inputs read_inputs(const ModelInfo& model, const ortwise_tensor* inputs, std::size_t count) {
  if (count > 0) expect_pointer(inputs, "inputs");
  Inputs result;
  result.reserve(count);
  for (const ortwise_tensor& input : std::span(inputs, count)) {
    expect_pointer(input.name, "an input's name");
    result.push_back({input.name, read_tensor(input)});
  }
  for (const ValueInfo& declared : model.inputs) {
    if (declared.kind == ValueKind::sequence || declared.kind == ValueKind::map) {
      gather(declared, result);
    }
  }
  return result;
}

}  // namespace ortwise::c

const ortwise_tensor* ortwise_outputs_tensors(const ortwise_outputs* outputs) {
  return outputs != nullptr ? outputs->tensors.data() : nullptr;
}

size_t ortwise_outputs_count(const ortwise_outputs* outputs) {
  return outputs != nullptr ? outputs->tensors.size() : 0;
}

void ortwise_outputs_free(ortwise_outputs* outputs) { delete outputs; }
