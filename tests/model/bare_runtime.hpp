#pragma once

#include <memory>
#include <string>
#include <vector>

#include <ortwise/model.hpp>

#include "support/support.hpp"

struct OrtApi;
struct OrtSession;
struct OrtSessionOptions;
struct OrtStatus;

namespace ortwise::test {

/// A session on a real ONNX Runtime, with none of ortwise's upper layers between.
/// Throws std::runtime_error with the runtime's message.
class BareSession {
 public:
  struct Options {
    /// As `real_runtime` names them.
    std::string runtime = "cpu";
    /// Where to save the model; a name that ends in .ort selects that format.
    Path save_as;
    bool optimise = false;
    OrtStatus* (*add_operators)(const OrtApi&, OrtSessionOptions*) = nullptr;
  };

  explicit BareSession(const Model& model) : BareSession(model, Options{}) {}
  BareSession(const Model& model, const Options& options);

  /// For models that take and give numeric tensors.
  [[nodiscard]] std::vector<Tensor> run(const Inputs& inputs) const;

 private:
  Model model_;
  const OrtApi* api_;
  std::shared_ptr<OrtSession> session_;
};

/// Of a runtime as `real_runtime` names it.
std::string version_of(const std::string& runtime);

/// Has a real runtime convert the model, and gives the new file.
Path save_as_ort(const Model& model);

}  // namespace ortwise::test
