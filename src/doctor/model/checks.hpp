#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ortwise/finding.hpp>

#include "session/context.hpp"
#include "trial/trial.hpp"

namespace ortwise::doctor_checks::with_model {

using Findings = std::vector<Finding>;

/// One candidate that has been through its trial.
struct Subject {
  const session::Context& context;
  /// With the caller's samples.
  const Options& options;
  trial::Reference& reference;
  Candidate candidate;
  trial::Verdict verdict;
  /// For what stops it from serving.
  Severity failure = Severity::warning;
  /// For what only slows it down.
  Severity hindrance = Severity::info;

  [[nodiscard]] const std::string& token() const { return candidate.providers.front().name; }
  [[nodiscard]] bool works() const { return verdict.outcome == Outcome::used; }
  [[nodiscard]] bool is_slower() const {
    return verdict.speed && verdict.speed->slowdown > trial::tolerated_slowdown;
  }
};

/// `provider` is empty for the runtime that the CPU uses, which is the newest to hand.
[[nodiscard]] std::optional<Finding> check_age(const Model& model, const RuntimeInfo& runtime,
                                               const std::string& provider, Severity severity);
[[nodiscard]] std::optional<Finding> check_on_cpu(const session::Context& context,
                                                  const Options& options);

/// That it works, or else that it fails, crashes or hangs.
void check_outcome(const Subject& subject, Findings& findings);
void check_placement(const Subject& subject, Findings& findings);
void check_quantisation(const Subject& subject, Findings& findings);
void check_shapes(const Subject& subject, Findings& findings);
void check_speed(const Subject& subject, Findings& findings);
void check_answers(const Subject& subject, const os::Path& reduce_to, Findings& findings);

/// Tries the provider's safer form, and if that works makes it the finding's remedy.
void offer_safer_form(const Subject& subject, Finding& finding);

/// Whether so much is left to the CPU that the accelerator is unlikely to pay.
[[nodiscard]] bool is_fragmented(const Placement& placement);
/// "nodes: 7 on cpu, 316 on webgpu; partitions: 2"
[[nodiscard]] std::string placement_text(const Placement& placement);

}  // namespace ortwise::doctor_checks::with_model
