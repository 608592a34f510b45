#pragma once

#include <string>

#include <ortwise/candidate.hpp>
#include <ortwise/host.hpp>
#include <ortwise/model.hpp>

#include "support/store/records.hpp"

namespace ortwise::host {

/// The one answer to "is this still the same setup?". Each part is text that changes when that part
/// does, and is worked out when it is asked for. Files count by their content: a library that is
/// repaired is another library, whatever its size and time, and a copy is the same one. So a part
/// is equal on all machines of one kind, and can be shipped in a plan.
class Identity {
 public:
  /// The candidate has been placed. Both must outlive it.
  Identity(const Candidate& candidate, const store::Cache& cache)
      : candidate_(candidate), cache_(cache) {}

  [[nodiscard]] std::string runtime() const;
  /// The plugins, and the providers' own libraries beside the runtime. Empty if there are none.
  [[nodiscard]] std::string provider_libraries() const;
  /// Such as cuDNN, TensorRT or OpenVINO's plugins, wherever the loader would take them from.
  /// Empty if there are none.
  [[nodiscard]] std::string vendor_libraries() const;
  [[nodiscard]] std::string custom_ops() const;
  /// Empty without one. Throws bad_model.
  [[nodiscard]] std::string variant() const;

  /// The runtime and all the libraries above.
  [[nodiscard]] std::string libraries() const;
  /// All that decides what the CPU's optimiser and the recipe make of `model`.
  [[nodiscard]] std::string of_optimised(const Model& model) const;
  /// All that a verdict on `model` depends on, apart from the candidate's own options.
  [[nodiscard]] std::string of_setup(const Model& model) const;
  /// With those options. It is what a provider's compiled model depends on.
  [[nodiscard]] std::string whole(const Model& model) const;

 private:
  const Candidate& candidate_;
  const store::Cache& cache_;
};

/// The machine's part, for a plan: it leaves out what differs between machines of one kind.
struct MachineKind {
  std::string cpu;
  std::string cpu_budget;
  std::string devices;
  std::string drivers;
};

[[nodiscard]] MachineKind kind_of(const Host& host);

}  // namespace ortwise::host
