#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <protozero/pbf_writer.hpp>

#include "model/message.hpp"
#include "model/model.hpp"

// What the code that makes changed copies of a model shares.
namespace ortwise::model::onnx {

/// The fields that only rewriting needs.
struct Rewritten {
  static constexpr Field graph_name = delimited(2);
  static constexpr Field graph_value_info = delimited(13);
  static constexpr Field node_name = delimited(3);
  static constexpr Field node_doc_string = delimited(6);
  static constexpr Field node_metadata = delimited(9);
  static constexpr Field function_name = delimited(1);
  static constexpr Field function_domain = delimited(10);
  static constexpr Field tensor_raw_data = delimited(9);
};

inline void add_field(std::string& message, Field field, std::string_view bytes) {
  protozero::pbf_writer(message).add_bytes(number_of(field), bytes.data(), bytes.size());
}

/// The message with the fields for which `keep` is true.
template <class Keep>
std::string with_only(Message message, Keep keep) {
  std::string bytes;
  for (auto fields = message.reader(); fields.length() > 0;) {
    const char* start = fields.data().data();
    fields.next();
    const bool kept = keep(fields.tag_and_type());
    fields.skip();
    if (kept) bytes.append(start, fields.data().data());
  }
  return bytes;
}

/// The message with each occurrence of `field` passed through `change`, and moved to its end.
template <class Change>
std::string with_changed(Message message, Field field, Change change) {
  std::string bytes = with_only(message, [&](Field other) { return other != field; });
  message.each(field, [&](std::string_view old) { add_field(bytes, field, change(Message(old))); });
  return bytes;
}

/// The bytes of an .onnx model, wherever they lie. Throws bad_model if its file has changed.
class Encoded {
 public:
  explicit Encoded(Model model) : model_(std::move(model)) {
    expect_unchanged(model_);
    if (!model_.impl().file.empty()) file_.emplace(model_.impl().file);
  }

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] Message message() const {
    const auto& bytes = model_.impl().bytes;
    return Message(
        file_ ? file_->text()
              : std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }

  /// A model with these bytes, which finds its external data where this one does.
  [[nodiscard]] std::shared_ptr<Model::Impl> derive(std::string_view changed) const {
    const auto bytes = std::as_bytes(std::span(changed));
    auto copy = read_bytes({bytes.begin(), bytes.end()}, model_.impl().data_folder);
    copy->display_name = model_.impl().display_name;
    copy->storable = may_be_stored(model_);
    return copy;
  }

 private:
  Model model_;
  std::optional<os::MappedFile> file_;
};

}  // namespace ortwise::model::onnx
