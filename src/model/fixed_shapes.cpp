#include <protozero/pbf_writer.hpp>

#include "model/inputs.hpp"
#include "model/message.hpp"
#include "model/model.hpp"
#include "model/one_node.hpp"

namespace ortwise::model {
namespace {

using namespace onnx;
using protozero::pbf_writer;

// The message with each occurrence of `field` passed through `change`, and the rest as it was.
template <class Change>
std::string with_changed(Message message, Field field, Change change) {
  std::string bytes;
  bytes.reserve(message.bytes().size() + 1024);
  for (auto fields = message.reader(); fields.length() > 0;) {
    const char* start = fields.data().data();
    fields.next();
    if (fields.tag_and_type() == field) {
      const std::string changed = change(take_message(fields));
      pbf_writer(bytes).add_message(number_of(field), changed);
    } else {
      fields.skip();
      bytes.append(start, fields.data().data());
    }
  }
  return bytes;
}

}  // namespace

Model with_input_shapes(const Model& model, const std::map<std::string, Shape>& shapes) {
  const Model::Impl& original = model.impl();
  if (original.ort_format) return model;
  expect_unchanged(model);
  std::optional<os::MappedFile> mapped;
  const std::string_view source =
      original.file.empty() ? std::string_view(reinterpret_cast<const char*>(original.bytes.data()),
                                               original.bytes.size())
                            : mapped.emplace(original.file).text();
  const auto fix_input = [&](Message input) {
    const auto shape = shapes.find(std::string(input.text(ValueInfoProto::name)));
    if (shape == shapes.end()) return std::string(input.bytes());
    return value_proto(shape->first, input_named(model, shape->first).dtype, shape->second);
  };
  const std::string fixed = with_changed(Message(source), ModelProto::graph, [&](Message graph) {
    return with_changed(graph, GraphProto::input, fix_input);
  });
  const auto bytes = std::as_bytes(std::span(fixed));
  auto copy = read_bytes({bytes.begin(), bytes.end()}, original.data_folder);
  copy->display_name = original.display_name;
  return Model(std::move(copy));
}

}  // namespace ortwise::model
