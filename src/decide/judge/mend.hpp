#pragma once

#include <optional>
#include <string>

#include "decide/judge/reference.hpp"

namespace ortwise::decide {

struct Mend {
  /// It has yet to be judged.
  Candidate candidate;
  /// Such as "the Clip node 'clamp' is replaced".
  std::string how;
};

/// For an accelerator that has lost with that verdict: a form without the fault. That is one with
/// ONNX Runtime's optimiser off, or with the faulty node replaced, or kept on the CPU. The search
/// needs a sample that shows the fault, takes up to half a minute, and is stored, even if in vain.
[[nodiscard]] std::optional<Mend> mend(const Candidate& candidate, const Verdict& verdict,
                                       Reference& reference, const Options& options);

}  // namespace ortwise::decide
