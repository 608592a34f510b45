#pragma once

#include <optional>
#include <string>

#include <ortwise/report.hpp>

#include "decide/judge/compare.hpp"
#include "support/store/records.hpp"

namespace ortwise::decide {

struct Speed {
  /// The candidate's time over the CPU's.
  double slowdown = 1;
  /// What it was timed on.
  std::string shapes;
  bool guessed_shapes = true;
};

/// What a trial, and the real calls after it, showed of one candidate.
struct Verdict {
  /// `used` means that it may serve.
  Outcome outcome = Outcome::used;
  std::string reason;
  std::string remedy;
  /// The cause may pass by itself, so the verdict is not stored.
  bool transient = false;
  /// It loaded the model and then refused to run it, which other inputs may change.
  bool refused_inputs = false;
  /// If it is unverified because the CPU ran out of time: the compile and run limits together.
  double cpu_given_ms = 0;

  Placement placement;
  Verification verification;
  /// The relative error that is accepted whatever the CPU's own noise.
  double tolerance = 0;
  /// How many more real calls are to be compared with the CPU.
  int checks_left = 0;
  /// The CPU's own noise; empty until it was needed.
  Distances floors;
  std::optional<Speed> speed;
  /// It has been given a call that must fail, and did not answer it. Nothing serves without this.
  bool reports_errors = false;

  /// Takes in an answer that was accepted.
  void credit(const Comparison& comparison, Verification::Basis basis);
  void reject_answer(const std::string& objection);
};

[[nodiscard]] std::optional<Verdict> load_verdict(const store::Cache& cache,
                                                  const std::string& key);
/// Never replaces a wrong answer, which another session may have met meanwhile.
void save_verdict(const store::Cache& cache, const std::string& key, const Verdict& verdict);

}  // namespace ortwise::decide
