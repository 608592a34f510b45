#pragma once

#include <optional>

#include <ortwise/policy.hpp>

#include "module.hpp"

namespace ortwise::python {

/// Asks a Python function once, while the session opens, and then repeats its answer. So no later
/// call needs the GIL, and the session holds no reference that could close a cycle.
class PythonPolicy : public Policy {
 public:
  /// `function` takes the model and the host as JSON, and gives the proposal as JSON.
  explicit PythonPolicy(nb::object function) : function_(std::move(function)) {}

  [[nodiscard]] Proposal propose(const ModelInfo& model, const Host& host) const override;
  /// Lets go of the function. Needs the GIL.
  void close();

 private:
  nb::object function_;
  mutable std::optional<Proposal> proposal_;
};

}  // namespace ortwise::python
