#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/files.hpp"
#include "plans/plan.hpp"

// Where plans are kept. They are data: nothing but the user removes one.
namespace ortwise::plans {

struct Shelved {
  os::Path file;
  /// Unset if the file is damaged, untrusted or in a newer format.
  std::optional<Plan> plan;
  std::string problem;
};

/// Cheap, so that a session without plans pays nothing for them.
[[nodiscard]] bool any_shelved();

[[nodiscard]] std::vector<Shelved> all_shelved();
/// Those for these weights, and those for other weights that were at this path.
[[nodiscard]] std::vector<Shelved> shelved_for(const std::string& fingerprint,
                                               const std::string& model_path);

/// Replaces the plan with the same id, but never a file in a newer format. Throws io.
void shelve(const Plan& plan);
/// Throws io now if `shelve` would later.
void expect_shelf_writable();

}  // namespace ortwise::plans
