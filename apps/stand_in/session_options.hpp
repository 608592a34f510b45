#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include <ortwise/candidate.hpp>

#include "machine/providers/spec.hpp"
#include "model/amendments.hpp"

namespace ortwise::stand_in {

/// What the program has set in one OrtSessionOptions, which cannot be read back.
struct SessionWishes {
  struct Appended {
    std::string name;
    providers::OrtOptions options;
    /// The program's runtime has it.
    bool is_own = true;
  };

  SessionSettings settings;
  bool is_parallel = false;
  /// They refer to the program's memory, as the runtime's own do.
  model::Amendments amendments;
  std::vector<Appended> providers;
  std::stop_source loading;
  /// Why only the runtime can honour them. Empty if ortwise can.
  std::string obstacle;
  bool is_profiled = false;
};

}  // namespace ortwise::stand_in
