#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "decide/judge/ruling.hpp"
#include "decide/judge/verdict.hpp"
#include "model/held.hpp"

namespace ortwise::decide {

/// Continues a candidate's trial on the calls that it serves. Thread-safe.
class CallJudge {
 public:
  /// The model and the options must outlive it.
  CallJudge(const model::HeldModel& model, Candidate candidate, const Options& options,
            Loader loader);

  struct Call {
    const Inputs& inputs;
    const Answer& answer;
    /// The CPU's.
    const Answer& expected;
    /// The CPU that gave it, and a way to ask it more.
    const Candidate& cpu;
    Runner run_on_cpu;
    bool is_real = true;
    /// Told as soon as the answers differ, since finding out why may take a while.
    std::function<void()> on_difference;
  };
  struct Finding {
    /// As this call amends it. It has been stored if that is news.
    Verdict verdict;
    Ruling ruling;
  };
  /// Throws if the answers cannot be compared.
  [[nodiscard]] Finding judge(Verdict verdict, const Call& call);

  /// Releases the copies of the model that it has loaded, unless they are in use.
  void rest();

 private:
  [[nodiscard]] Ruling rule(const Call& call, const Allowance& allowance);
  void widen_ranges(Coverage& coverage, const Coverage& before, const Call& call) const;

  const model::HeldModel& model_;
  const Candidate candidate_;
  const Options& options_;
  const Loader loader_;

  std::atomic<int> weak_calls_ = 0;
  std::atomic<int> undecided_in_a_row_ = 0;

  /// Held only where answers differ.
  std::mutex mutex_;
  std::optional<Umpire> umpire_;
  /// For a random model: the candidate and the CPU, on its copy without randomness.
  Runner steady_candidate_;
  Runner steady_cpu_;
};

}  // namespace ortwise::decide
