#pragma once

#include <cstdint>
#include <string_view>

#include <protozero/pbf_reader.hpp>

#include "model/onnx_fields.hpp"

namespace ortwise::model::onnx {

/// Moves to the next occurrence of `field`.
inline bool seek(protozero::pbf_reader& reader, Field field) {
  while (reader.next()) {
    if (reader.tag_and_type() == field) return true;
    reader.skip();
  }
  return false;
}

inline std::string_view take_bytes(protozero::pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

/// An encoded protobuf message. A field given twice has its last value, as protobuf has it.
/// Damage throws protozero::exception.
class Message {
 public:
  Message() = default;
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] protozero::pbf_reader reader() const { return {bytes_.data(), bytes_.size()}; }

  /// Calls `use` with the bytes of each occurrence of a string or message field.
  template <class Use>
  void each(Field field, Use use) const {
    for (auto fields = reader(); seek(fields, field);) use(take_bytes(fields));
  }

  /// Calls `use` with each field, and its bytes from the tag on.
  template <class Use>
  void each_field(Use use) const {
    auto fields = reader();
    for (const char* start = bytes_.data(); fields.next(); start = fields.data().data()) {
      const Field field = fields.tag_and_type();
      fields.skip();
      use(field, std::string_view(start, fields.data().data()));
    }
  }

  [[nodiscard]] bool has(Field field) const {
    auto fields = reader();
    return seek(fields, field);
  }
  [[nodiscard]] std::string_view text(Field field) const {
    std::string_view found;
    each(field, [&](std::string_view value) { found = value; });
    return found;
  }
  [[nodiscard]] Message message(Field field) const { return Message(text(field)); }
  [[nodiscard]] std::int64_t integer(Field field, std::int64_t otherwise = 0) const {
    for (auto fields = reader(); seek(fields, field);) otherwise = fields.get_int64();
    return otherwise;
  }
  [[nodiscard]] float real(Field field, float otherwise) const {
    for (auto fields = reader(); seek(fields, field);) otherwise = fields.get_float();
    return otherwise;
  }

 private:
  std::string_view bytes_;
};

inline Message take_message(protozero::pbf_reader& reader) { return Message(take_bytes(reader)); }

/// Calls `use` with each number of a repeated field, whether it is packed or not.
template <class Use>
void each_varint(Message message, Field packed, Use use) {
  for (auto fields = message.reader(); fields.next();) {
    if (fields.tag_and_type() == packed) {
      for (const std::int64_t number : fields.get_packed_int64()) use(number);
    } else if (fields.tag_and_type() == varint(number_of(packed))) {
      use(fields.get_int64());
    } else {
      fields.skip();
    }
  }
}

}  // namespace ortwise::model::onnx
