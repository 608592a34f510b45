#include "model/standalone.hpp"

#include <algorithm>
#include <map>

#include "base/tensors.hpp"
#include "base/text.hpp"
#include "model/outline.hpp"
#include "model/rewriting.hpp"

namespace ortwise::model {
namespace {

using namespace onnx;

// The size of a tensor that does not state its length; unset for a type of under a byte.
std::optional<std::size_t> natural_size(Message tensor) {
  std::size_t size = element_size(dtype_numbered(tensor.integer(TensorProto::data_type)));
  if (size == 0) return std::nullopt;
  for (auto fields = tensor.reader(); fields.next();) {
    if (fields.tag_and_type() == TensorProto::dims) {
      size *= fields.get_uint64();
    } else if (fields.tag_and_type() == TensorProto::packed_dims) {
      for (const std::uint64_t dim : fields.get_packed_uint64()) size *= dim;
    } else {
      fields.skip();
    }
  }
  return size;
}

class Gatherer {
 public:
  Gatherer(os::Path folder, os::Path data_file, std::uint64_t room)
      : folder_(std::move(folder)), data_file_(std::move(data_file)), room_(room) {}

  std::string model(Message message) {
    const std::string bytes = within(message, {ModelProto::graph}, &Gatherer::graph);
    return within(Message(bytes), {ModelProto::functions}, &Gatherer::function);
  }

  void commit() {
    if (data_) data_->commit();
  }

 private:
  std::string within(Message message, std::initializer_list<Field> fields,
                     std::string (Gatherer::*change)(Message)) {
    std::string bytes = with_only(
        message, [&](Field field) { return std::ranges::find(fields, field) == fields.end(); });
    for (const Field field : fields) {
      message.each(field,
                   [&](auto old) { add_field(bytes, field, (this->*change)(Message(old))); });
    }
    return bytes;
  }

  std::string function(Message message) {
    const std::string bytes = within(message, {FunctionProto::node}, &Gatherer::node);
    return within(Message(bytes), {FunctionProto::attribute_proto}, &Gatherer::attribute);
  }

  std::string graph(Message message) {
    std::string bytes = within(message, {GraphProto::node}, &Gatherer::node);
    bytes = within(Message(bytes), {GraphProto::sparse_initializer}, &Gatherer::sparse_tensor);
    return within(Message(bytes), {GraphProto::initializer}, &Gatherer::tensor);
  }

  std::string node(Message message) {
    return within(message, {NodeProto::attribute}, &Gatherer::attribute);
  }

  std::string attribute(Message message) {
    std::string bytes =
        within(message, {AttributeProto::g, AttributeProto::graphs}, &Gatherer::graph);
    bytes = within(Message(bytes), {AttributeProto::sparse_tensor, AttributeProto::sparse_tensors},
                   &Gatherer::sparse_tensor);
    return within(Message(bytes), {AttributeProto::t, AttributeProto::tensors}, &Gatherer::tensor);
  }

  std::string sparse_tensor(Message message) {
    return within(message, {SparseTensorProto::values, SparseTensorProto::indices},
                  &Gatherer::tensor);
  }

  std::string tensor(Message message) {
    if (message.integer(TensorProto::data_location) != 1) return std::string(message.bytes());
    std::map<std::string_view, std::string_view> place;
    message.each(TensorProto::external_data, [&](std::string_view entry) {
      place[Message(entry).text(StringStringEntryProto::key)] =
          Message(entry).text(StringStringEntryProto::value);
    });
    const os::MappedFile file(folder_ / place["location"]);
    const auto offset = static_cast<std::size_t>(parse_integer(place["offset"]).value_or(0));
    auto length = static_cast<std::size_t>(parse_integer(place["length"]).value_or(0));
    if (length == 0) length = natural_size(message).value_or(std::string_view::npos);
    const std::string_view data = file.text().substr(std::min(offset, file.text().size()), length);

    std::string bytes = with_only(message, [](Field field) {
      return field != TensorProto::external_data && field != TensorProto::data_location;
    });
    if (data.size() <= room_) {
      room_ -= data.size();
      add_field(bytes, Rewritten::tensor_raw_data, data);
    } else {
      move_out(data, bytes);
    }
    return bytes;
  }

  void move_out(std::string_view data, std::string& tensor) {
    constexpr std::size_t page = 4096;
    const auto add_entry = [&](std::string_view key, const std::string& value) {
      std::string entry;
      add_field(entry, StringStringEntryProto::key, key);
      add_field(entry, StringStringEntryProto::value, value);
      add_field(tensor, TensorProto::external_data, entry);
    };
    add_entry("location", data_file_.filename().string());
    add_entry("offset", std::to_string(written_));
    add_entry("length", std::to_string(data.size()));
    protozero::pbf_writer(tensor).add_int32(number_of(TensorProto::data_location), 1);
    if (!data_) data_.emplace(data_file_);
    // ONNX Runtime maps the file, so the next tensor must be aligned.
    const std::string padding((page - data.size() % page) % page, '\0');
    data_->write(data);
    data_->write(padding);
    written_ += data.size() + padding.size();
  }

  os::Path folder_;
  os::Path data_file_;
  std::uint64_t room_;
  std::optional<os::AtomicFile> data_;
  std::uint64_t written_ = 0;
};

}  // namespace

void save_standalone(const Model& model, const os::Path& file, std::uint64_t most_inline) {
  const Encoded source(model);
  const std::string_view bytes = source.message().bytes();
  os::AtomicFile output(file);
  if (model.info().external_data.empty()) {
    output.write(bytes);
  } else {
    Gatherer gatherer(model.impl().data_folder, os::Path(file) += ".data",
                      most_inline - std::min<std::uint64_t>(most_inline, bytes.size()));
    output.write(gatherer.model(source.message()));
    gatherer.commit();
  }
  output.commit();
}

}  // namespace ortwise::model
