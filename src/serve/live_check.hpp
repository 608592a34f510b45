#pragma once

#include <memory>

#include "decide/choice/selector.hpp"

namespace ortwise::session {

/// Compares an accelerator's first real calls with the CPU, and amends its verdict.
class LiveCheck {
 public:
  /// `answer` is the accelerator's and `expected` the CPU's. If the verdict's outcome is no longer
  /// `used` afterwards, the answer was wrong.
  void check(decide::Selected& selected, const decide::Selector& selector, const Inputs& inputs,
             const Outputs& answer, const Outputs& expected, bool real);

 private:
  /// For a random model: the accelerator and the CPU on its copy without randomness.
  std::shared_ptr<engine::Engine> steady_accelerator_;
  std::shared_ptr<engine::Engine> steady_cpu_;
};

}  // namespace ortwise::session
