#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ortwise/value.hpp>

namespace ortwise {

struct Dimension {
  /// -1 when the size is chosen at run time.
  std::int64_t size = -1;
  /// The model's name for a dynamic dimension, if it has one.
  std::string name;
};

/// An input or output, as the model declares it.
struct ValueInfo {
  std::string name;
  ValueKind kind = ValueKind::tensor;
  /// Of the tensor, or of the tensors inside a sequence or map.
  DType dtype = DType::undefined;
  /// Unset when even the rank is unknown.
  std::optional<std::vector<Dimension>> shape;
  /// "float32" for a tensor; otherwise like "sequence(map(int64,float32))".
  std::string type;
  /// ONNX's optional type: an input that may be left out.
  bool optional = false;
};

enum class Precision { fp32, fp16, bf16, int8 };

std::string_view to_string(Precision precision);

/// What the exporter wrote about the model. None of it affects a run.
struct ModelDescription {
  std::string producer_name;
  std::string domain;
  std::int64_t version = 0;
  std::string text;
  std::string graph_name;
  std::string graph_text;
};

/// What the file says, with its sidecar's overrides applied.
struct ModelInfo {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  Precision precision = Precision::fp32;
  bool static_shapes = false;
  std::int64_t ir_version = 0;
  /// Of the default domain; 0 if the model does not import it.
  std::int64_t opset = 0;
  /// By domain. The default one is "ai.onnx".
  std::map<std::string, std::int64_t> opsets;
  /// Node counts, subgraphs and functions included. Outside the default domain: "domain.Name".
  std::map<std::string, std::size_t> operators;
  std::map<std::string, std::string> metadata;
  /// The files that hold weights, as the model names them.
  std::vector<std::string> external_data;
  /// With its version.
  std::string producer;
  ModelDescription description;
  /// The size of the file and its external data, nearly all of which is weights.
  std::uint64_t weight_bytes = 0;
};

/// Whether the weights of a model from bytes may be written to the cache, in the clear.
enum class CacheWeights { no, yes };

/// An .onnx or .ort model, read and checked without ONNX Runtime. Cheap to copy.
class Model {
 public:
  /// Reads the graph but not the weights.
  static Model open(const std::filesystem::path& file);
  /// `data_folder` is where the model's external data lies, if it has any.
  static Model from_bytes(std::vector<std::byte> bytes,
                          const std::filesystem::path& data_folder = {},
                          CacheWeights cache_weights = CacheWeights::no);

  [[nodiscard]] const ModelInfo& info() const noexcept;
  /// A hash of graph and weights that does not depend on the file's name or place.
  [[nodiscard]] std::string fingerprint() const;

  struct Impl;
  explicit Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
  [[nodiscard]] const Impl& impl() const noexcept { return *impl_; }

 private:
  std::shared_ptr<const Impl> impl_;
};

}  // namespace ortwise
