#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "decide/judge/reference.hpp"
#include "decide/judge/verdict.hpp"
#include "model/held.hpp"

namespace ortwise::engine {
class Engine;
}

// The one way to try a candidate. Sessions, the tuner and the doctor all come here, and share what
// is stored, so that none of them serves or recommends what another has seen to be wrong.
namespace ortwise::decide {

/// Above this, a policy passes an accelerator over.
inline constexpr double tolerated_slowdown = 1.5;

struct Terms {
  /// Run the trial even if its result is known. An earlier wrong answer still counts.
  bool afresh = false;
  /// The verdict is to have the candidate's speed against the CPU.
  bool timed = false;
  /// A plan's: it holds unless the caller gives another.
  std::optional<double> tolerance;
  /// A plan's verdict, which stands in for a trial unless the store has one.
  const Verdict* planned = nullptr;
  /// For the tuner: the worker to use, which stays open for timing. A pass is then stored only by
  /// `release`.
  engine::RemoteEngine* worker = nullptr;
  /// Whether the engine may store what it compiles or optimises.
  bool keeps_compiled = true;
};

/// Does the placed candidate start, take nodes, report errors and answer as the reference does?
/// Throws only for what is not the candidate's fault: a bad recipe, or a model that has changed.
[[nodiscard]] Verdict judge(const Candidate& candidate, Reference& reference,
                            const Options& options, const Terms& terms = {});

/// The last step of a trial: what crashes or hangs on being released would do the same in the
/// application.
void release(engine::RemoteEngine& worker, Verdict& verdict, const store::Cache& cache);

/// A recipe that reduces precision is chosen for real inputs. On generated ones alone, which leave
/// many models nearly silent, it can fail and still be right. So once it has passed on real ones,
/// those have no more to say.
[[nodiscard]] bool is_past_generated_inputs(const Candidate& candidate, const Verdict& verdict);

/// Whether one of the inputs has no elements.
[[nodiscard]] bool has_empty_tensor(const Inputs& inputs);

/// Continues a candidate's trial on the calls that it serves. Thread-safe.
class CallJudge {
 public:
  /// All must outlive it. `cpu` is the reference's candidate.
  CallJudge(const model::HeldModel& model, const Candidate& cpu, const Options& options,
            const store::Cache& cache)
      : model_(model), cpu_(cpu), options_(options), cache_(cache) {}

  struct Call {
    const Inputs& inputs;
    const Outputs& answer;
    /// The CPU's.
    const Outputs& expected;
    bool real = true;
  };
  /// The verdict as this call amends it, which is stored if that is news. Throws if the answers
  /// cannot be compared.
  [[nodiscard]] Verdict judge(const Candidate& candidate, Verdict verdict, const Call& call);

 private:
  [[nodiscard]] Comparison compare_without_randomness(const Candidate& candidate,
                                                      const Inputs& inputs);

  const model::HeldModel& model_;
  const Candidate& cpu_;
  const Options& options_;
  const store::Cache& cache_;

  std::mutex mutex_;
  /// For a random model: the candidate and the CPU, on its copy without randomness.
  std::shared_ptr<engine::Engine> steady_candidate_;
  std::shared_ptr<engine::Engine> steady_cpu_;
};

}  // namespace ortwise::decide
