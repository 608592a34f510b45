#include <algorithm>

#include <ortwise/error.hpp>

#include "support/base/tensors.hpp"
#include "support/formats/npy.hpp"
#include "support/formats/npy_header.hpp"
#include "support/formats/npz.hpp"
#include "support/worker/message.hpp"
#include "targets.hpp"

namespace ortwise::fuzz {
namespace {

std::string_view take(std::string_view& bytes, std::size_t count) {
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(taken.size());
  return taken;
}

Tensor decode(std::string_view bytes) {
  return formats::decode_npy([&](std::size_t count) { return take(bytes, count); });
}

void append(std::string& text, std::span<const std::byte> bytes) {
  if (!bytes.empty()) text.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void expect_round_trip(const Tensor& tensor) {
  const formats::EncodedNpy encoded = formats::encode_npy(tensor);
  std::string file = encoded.header;
  append(file, encoded.elements.bytes());
  const Tensor again = decode(file);
  expect(again.dtype() == tensor.dtype() && again.shape() == tensor.shape(),
         "an array keeps its type and shape");
  expect(tensor.dtype() == DType::string
             ? std::ranges::equal(again.data<std::string>(), tensor.data<std::string>())
             : std::ranges::equal(again.bytes(), tensor.bytes()),
         "an array keeps its elements");
}

template <class Read>
auto refusing(Read read) {
  try {
    return read();
  } catch (const formats::Unreadable& error) {
    throw Error(ErrorCode::bad_input, "refused", error.what(), error.remedy);
  }
}

worker::Message receive(std::string_view wire) {
  return worker::read_message([&](std::span<std::byte> bytes) {
    if (bytes.size() > wire.size()) throw std::runtime_error("it ends early");
    std::ranges::copy(std::as_bytes(std::span(take(wire, bytes.size()))), bytes.begin());
  });
}

std::string send(const worker::Message& message) {
  std::string wire;
  worker::write_message(message, [&](std::span<const std::byte> bytes) { append(wire, bytes); });
  return wire;
}

}  // namespace

void npy(std::string_view bytes) {
  expect_round_trip(refusing([&] { return decode(bytes); }));
}

void npz(std::string_view bytes) {
  for (const auto& [name, tensor] : refusing([&] { return formats::decode_npz(bytes); })) {
    expect_round_trip(tensor);
  }
}

void protocol(std::string_view bytes) {
  worker::Message message;
  try {
    message = receive(bytes);
  } catch (const std::runtime_error& error) {
    throw Error(ErrorCode::provider_failed, "refused", error.what(), "start another worker");
  }
  const std::string wire = send(message);
  expect(send(receive(wire)) == wire, "a message arrives as it was sent");
}

}  // namespace ortwise::fuzz
