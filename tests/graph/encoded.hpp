#pragma once

#include <span>
#include <string>

#include <protozero/pbf_writer.hpp>

#include <ortwise/model.hpp>

// Protobuf fields by number, for what support/graphs.hpp cannot say.
namespace ortwise::test {

inline std::string field(protozero::pbf_tag_type number, const std::string& bytes) {
  std::string encoded;
  protozero::pbf_writer(encoded).add_string(number, bytes);
  return encoded;
}

inline std::string field(protozero::pbf_tag_type number, std::int64_t value) {
  std::string encoded;
  protozero::pbf_writer(encoded).add_int64(number, value);
  return encoded;
}

/// A TensorProto of `size` floats that lie in `file`, and does not state its length.
inline std::string external_floats(const std::string& name, std::int64_t size,
                                   const std::string& file, std::int64_t offset) {
  return field(8, name) + field(1, size) + field(2, 1) + field(14, 1) +
         field(13, field(1, "location") + field(2, file)) +
         field(13, field(1, "offset") + field(2, std::to_string(offset)));
}

inline Model from_text(const std::string& text, const std::filesystem::path& folder = {}) {
  const auto bytes = std::as_bytes(std::span(text));
  return Model::from_bytes({bytes.begin(), bytes.end()}, folder);
}

}  // namespace ortwise::test
