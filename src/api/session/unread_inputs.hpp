#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>

#include <ortwise/model.hpp>

namespace ortwise::session {

/// ONNX Runtime's C API and bindings let a call leave out an input that the graph never reads, such
/// as many exports' token_type_ids. Our checks and other providers want them all. Thread-safe.
class UnreadInputs {
 public:
  /// The call with made-up values for those. Unset if it lacks none, or lacks others too.
  [[nodiscard]] std::optional<Inputs> filled_in(const Model& model, const Inputs& inputs);

 private:
  std::mutex mutex_;
  std::optional<std::set<std::string>> names_;
};

}  // namespace ortwise::session
