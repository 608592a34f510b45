#pragma once

#include <optional>
#include <string>

#include <ortwise/error.hpp>

#include "decide/judge/reference.hpp"
#include "decide/judge/verdict.hpp"

namespace ortwise::decide {

/// Above this, a policy passes an accelerator over.
inline constexpr double tolerated_slowdown = 1.5;

/// Builds one candidate in a worker, and holds it against the reference.
class Trial {
 public:
  /// Both must outlive it.
  Trial(Model model, Candidate candidate, Reference& reference, const Options& options);

  /// Does it start, take nodes, and answer rightly?
  [[nodiscard]] Verdict judge();
  /// For a candidate that passed: adds its time against the CPU's, in interleaved rounds.
  void measure(Verdict& verdict);
  /// Comes last. What crashes or hangs on being released would do the same in the application.
  void finish(Verdict& verdict);

  [[nodiscard]] engine::RemoteEngine& engine() { return engine_; }

 private:
  void examine(Verdict& verdict);
  void check_answers(Verdict& verdict);
  bool check(const Sample& sample, Verdict& verdict);
  void run_once();
  [[nodiscard]] bool can_run(const Sample& sample) const;

  Model model_;
  Candidate candidate_;
  Reference& reference_;
  const Options& options_;
  engine::RemoteEngine engine_;
  const Sample* to_time_ = nullptr;
};

/// Whether it is about a pass's parameters, which are for the recipe's author to mend.
[[nodiscard]] bool blames_recipe(const Error& error, const Candidate& candidate);

/// The trial's call that must fail, alone and in a worker of its own. It completes a verdict or a
/// plan that was stored without `reports_errors`.
void check_errors(const Candidate& candidate, const Options& options, Verdict& verdict);

/// The verdict on a candidate that threw, or whose worker was lost.
[[nodiscard]] Verdict verdict_on(const Error& error, const Candidate& candidate);
[[nodiscard]] Verdict verdict_on(const worker::Lost& lost);

/// The candidate with its providers' safer options; unset if that would change nothing.
[[nodiscard]] std::optional<Candidate> safer_form(const Candidate& candidate);

/// What a stored verdict depends on.
[[nodiscard]] std::string verdict_key(const Model& model, const Candidate& candidate,
                                      const Options& options, const store::Cache& cache);

/// False if these options could overturn a stored verdict, with other inputs or with more time.
[[nodiscard]] bool still_holds(const Verdict& verdict, const Options& options);

/// Remembers a wrong answer on a real call. Generated inputs may never show that fault again, so
/// it outweighs any later trial or plan, whatever their session settings.
void convict(const Model& model, const Candidate& candidate, const store::Cache& cache,
             const Verdict& verdict);
/// Turns a passing verdict into that wrong answer, unless its tolerance is wider.
void apply_conviction(const Model& model, const Candidate& candidate, const store::Cache& cache,
                      Verdict& verdict);

/// Whether one of the inputs has no elements.
[[nodiscard]] bool has_empty_tensor(const Inputs& inputs);

}  // namespace ortwise::decide
