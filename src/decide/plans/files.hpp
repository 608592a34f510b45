#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decide/plans/plan.hpp"
#include "support/os/files.hpp"

// Where plans are kept. They are data: nothing but the user removes one.
namespace ortwise::plans {

struct PlanFile {
  os::Path file;
  /// Unset if the file is damaged, untrusted or in a newer format.
  std::optional<Plan> plan;
  std::string problem;
};

/// Cheap, so that a session without plans pays nothing for them.
[[nodiscard]] bool any_saved();

[[nodiscard]] std::vector<PlanFile> all_saved();
/// Those for these weights, and those for other weights that were at this path.
[[nodiscard]] std::vector<PlanFile> saved_for(const std::string& fingerprint,
                                              const std::string& model_path);

/// Replaces the plan with the same id, but never a file in a newer format. Throws io.
void save(const Plan& plan);
/// Throws io now if `save` would later.
void expect_folder_writable();

}  // namespace ortwise::plans
