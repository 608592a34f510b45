#pragma once

#include <string>
#include <vector>

#include "doctor/reduce/bench.hpp"
#include "os/files.hpp"

namespace ortwise::doctor_checks::reduce {

struct Reduction {
  /// The smallest case that was seen to be wrong, which at worst is the whole.
  Fault smallest;
  /// Such as "Clip node 'clamp'"; empty if the search did not come down to one.
  std::string node;
  /// Sentences on where the fault is and what it takes.
  std::vector<std::string> notes;
};

/// Narrows the fault of an .onnx model down, as far as the bench's time allows.
[[nodiscard]] Reduction reduce(const Fault& whole, Bench& bench);

/// Writes the case to a new folder under `parent`, and returns that once the files as written have
/// shown the fault. Otherwise it throws an Error or OutOfTime, and leaves no folder.
os::Path write_bug_report(const Reduction& reduction, const std::string& runtime_version,
                          Bench& bench, const os::Path& parent);

}  // namespace ortwise::doctor_checks::reduce
