#include "worker/message.hpp"

#include <array>
#include <stdexcept>

#include "base/tensors.hpp"

namespace ortwise::worker {
namespace {

constexpr std::uint64_t magic = 0x31'65'73'69'77'74'72'6FULL;  // "ortwise1"
constexpr std::uint64_t max_text = std::uint64_t{1} << 30U;
constexpr int max_depth = 16;

void write_number(std::uint64_t number, const Sink& sink) {
  sink(std::as_bytes(std::span(&number, 1)));
}

std::uint64_t read_number(const Source& source, std::uint64_t limit) {
  std::uint64_t number = 0;
  source(std::as_writable_bytes(std::span(&number, 1)));
  if (number > limit) throw std::runtime_error("a number is out of range");
  return number;
}

void write_text(std::span<const std::byte> text, const Sink& sink) {
  write_number(text.size(), sink);
  sink(text);
}

std::string read_text(const Source& source) {
  std::string text(read_number(source, max_text), '\0');
  source(std::as_writable_bytes(std::span(text)));
  return text;
}

void write_tensor(const Tensor& tensor, const Sink& sink) {
  write_number(static_cast<std::uint64_t>(tensor.dtype()), sink);
  write_number(tensor.shape().size(), sink);
  sink(std::as_bytes(std::span(tensor.shape())));
  if (tensor.dtype() != DType::string) return sink(tensor.bytes());
  for (const auto& text : tensor.data<std::string>()) write_text(as_bytes(std::span(text)), sink);
}

Tensor read_tensor(const Source& source) {
  const auto dtype = static_cast<DType>(read_number(source, 255));
  Shape shape(read_number(source, 64));
  source(std::as_writable_bytes(std::span(shape)));
  Tensor tensor = Tensor::zeros(dtype, std::move(shape));
  if (dtype == DType::string) {
    for (std::string& text : tensor.mutable_data<std::string>()) text = read_text(source);
  } else {
    source(tensor.mutable_bytes());
  }
  return tensor;
}

void write_values(const std::vector<Value>& values, const Sink& sink) {
  write_number(values.size(), sink);
  for (const Value& value : values) {
    write_number(static_cast<std::uint64_t>(value.kind()), sink);
    if (value.kind() == ValueKind::tensor) {
      write_tensor(value.tensor(), sink);
    } else {
      write_values(value.items(), sink);
    }
  }
}

std::vector<Value> read_values(const Source& source, int depth) {
  if (depth > max_depth) throw std::runtime_error("values nest too deeply");
  std::vector<Value> values;
  for (auto left = read_number(source, max_text); left > 0; --left) {
    const auto kind =
        static_cast<ValueKind>(read_number(source, static_cast<std::uint64_t>(ValueKind::map)));
    Value& value = values.emplace_back();
    if (kind == ValueKind::tensor) {
      value = read_tensor(source);
      continue;
    }
    auto items = read_values(source, depth + 1);
    if (kind == ValueKind::map) {
      value = Value::map(items.at(0).tensor(), items.at(1).tensor());
    } else if (kind == ValueKind::sequence) {
      value = Value::sequence(std::move(items));
    }
  }
  return values;
}

}  // namespace

// The fields travel as CBOR, which unlike JSON text carries paths and names that are not UTF-8.
void write_message(const Message& message, const Sink& sink) {
  write_number(magic, sink);
  const auto fields = Json::to_cbor(message.fields);
  write_text(std::as_bytes(std::span(fields)), sink);
  write_values(message.values, sink);
}

Message read_message(const Source& source) {
  if (read_number(source, magic) != magic) throw std::runtime_error("it is not our protocol");
  Message message{Json::from_cbor(read_text(source))};
  message.values = read_values(source, 0);
  return message;
}

}  // namespace ortwise::worker
