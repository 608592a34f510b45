#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ortwise/value.hpp>

#include "engine/loading.hpp"
#include "support/os/scratch.hpp"

namespace ortwise::engine {

/// A session on the CPU that times its nodes. The model is taken as it is, without optimising it.
/// Throws runtime::Failure, or io.
class ProfiledSession {
 public:
  ProfiledSession(const Model& model, const Candidate& candidate);

  std::vector<Value> run(const Inputs& inputs);

  /// For each run so far, the milliseconds of the nodes whose names start with `prefix`, by the
  /// rest of their names. Later runs are not timed.
  [[nodiscard]] std::vector<std::map<std::string, double>> end_profile(std::string_view prefix);

 private:
  Model model_;
  runtime::Runtime& runtime_;
  os::ScratchFolder folder_;
  OwnedSession session_{nullptr, nullptr};
};

}  // namespace ortwise::engine
