#pragma once

#include <list>
#include <mutex>

#include "graph/graph.hpp"
#include "model/tensor_proto.hpp"
#include "support/os/files.hpp"

// Where a document's bytes come from. For the reader, the writer and Weight; not for passes.
namespace ortwise::graph {

/// Keeps alive what the views of a document and its weights point into.
struct ModelFiles {
  /// Throws bad_model if the model's files have changed.
  explicit ModelFiles(Model source);

  [[nodiscard]] std::string_view bytes() const;
  /// One of the model's data files, mapped for as long as someone holds it. Thread-safe.
  [[nodiscard]] std::shared_ptr<os::MappedFile> map(std::string_view location);

  Model model;
  /// Messages that the file gives in several parts, joined.
  std::list<std::string> joined;

 private:
  std::optional<os::MappedFile> graph_file_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<os::MappedFile>, std::less<>> data_files_;
};

struct Weight::Source {
  DType dtype = DType::undefined;
  Shape shape;
  /// Unset for a weight from a file, which has the fields below.
  std::optional<Tensor> made;

  std::shared_ptr<ModelFiles> files;
  /// The whole TensorProto.
  std::string_view encoded;
  /// With neither, the elements are in a typed field.
  std::optional<std::string_view> raw;
  std::optional<model::ExternalPlace> place;
};

/// A weight's elements as raw_data has them.
struct RawBytes {
  std::string_view bytes;
  std::shared_ptr<void> owner;
};
/// Unset for strings, and for a typed field of a type that Tensor lacks. Throws bad_model.
[[nodiscard]] std::optional<RawBytes> raw_bytes(const Weight& weight);

/// Rethrows the exception that is being handled, damage to the encoding as bad_model.
[[noreturn]] void refuse_damage(const ModelFiles& files);

// The reader's. These throw Malformed or protozero::exception.

[[nodiscard]] Weight read_weight(std::string_view encoded, std::shared_ptr<ModelFiles> files);

struct TensorType {
  DType dtype = DType::undefined;
  std::optional<std::vector<Dimension>> shape;
};
/// Empty for a type that is not a tensor's.
[[nodiscard]] TensorType read_type(std::string_view encoded);

}  // namespace ortwise::graph
