#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include <ortwise/error.hpp>
#include <ortwise/report.hpp>

#include "decide/judge/coverage.hpp"
#include "decide/judge/runner.hpp"
#include "support/base/back_off.hpp"
#include "support/store/records.hpp"

// The right answer is that of the model as written: ONNX Runtime's CPU with optimisation off. Its
// optimiser changes some answers and breaks some valid models, so the optimised CPU has to earn its
// place as the reference. Where it does not, a lower level or another runtime takes that place.
namespace ortwise::decide {

/// What is known of one CPU candidate without a recipe. Thread-safe.
class Standing {
 public:
  /// Whether the call is to be held against the model as written. Takes no lock.
  [[nodiscard]] bool wants(const Inputs& inputs, bool is_synthetic) const {
    return !is_final_.load(std::memory_order_relaxed) && is_new(inputs, is_synthetic);
  }
  /// Whether that model has been seen to fail in these words too.
  [[nodiscard]] bool excuses(const Error& failure) const;
  [[nodiscard]] bool is_faulty() const { return is_faulty_; }
  /// Adds its counts, or why it has not been checked.
  void describe(Verification& verification) const;

  /// Checks that have outlasted their callers. No other is begun meanwhile.
  std::atomic<int> unattended = 0;
  /// Checks that could not be made, as when memory is short.
  BackOff put_off;

 private:
  friend class CpuJudge;

  struct Checked {
    /// On real calls with a telling answer.
    Coverage real;
    /// On any.
    Coverage any;
  };
  struct Fault {
    Attempt attempt;
    /// What takes its place.
    Candidate next;
  };

  explicit Standing(Model model);
  [[nodiscard]] bool is_new(const Inputs& inputs, bool is_synthetic) const;
  void publish(Checked checked);
  void excuse(const Error& failure);

  const Model model_;
  const bool has_one_kind_;
  std::string key_;
  std::atomic<bool> is_final_ = false;
  std::atomic<bool> is_faulty_ = false;
  /// The last of `versions_`, which stay so that a call can read one without a lock.
  std::atomic<const Checked*> checked_ = nullptr;

  mutable std::mutex mutex_;
  std::deque<Checked> versions_;
  std::optional<Fault> fault_;
  std::set<std::string> excused_;
  int weak_calls_ = 0;
  std::string note_;
};

/// Judges the CPU's forms for one model, and stores what it finds. Thread-safe.
class CpuJudge {
 public:
  /// Those that are installed and can read the model. Asked only once something has failed.
  using Runtimes = std::function<std::vector<RuntimeInfo>()>;

  CpuJudge(Model model, const Options& options, Runtimes runtimes);

  /// The candidate, or what has taken its place. `faults` gets why.
  [[nodiscard]] Candidate best(Candidate candidate, std::vector<Attempt>* faults = nullptr);
  /// Lasts as long as the judge.
  [[nodiscard]] Standing& standing(const Candidate& candidate);

  /// Gives `load` the best form of the candidate, and lesser ones while it throws bad_model.
  /// Returns the one that loaded, or throws the first error.
  Candidate load(const Model& model, const Candidate& candidate,
                 const std::function<void(const Candidate&)>& load);

  struct Call {
    const Inputs& inputs;
    /// Null if it failed.
    const Answer* answer = nullptr;
    const Error* failure = nullptr;
    bool is_real = true;
    /// Even if such a call has passed.
    bool is_doubted = false;
    /// Told as soon as the answers differ, since finding out why may take a while.
    std::function<void()> on_difference;
  };
  /// Holds what `served` made of a call against the model as written. Gives the right answer if
  /// that is another; `best` then gives another candidate. Throws the error if an error is right,
  /// and run_failed if it cannot tell now. Checks take turns, so that one copy of the model will
  /// do.
  [[nodiscard]] std::optional<Answer> check(const Model& model, const Candidate& served,
                                            const Call& call, const Loader& loader);

 private:
  class Check;

  void condemn(const Candidate& candidate, Outcome outcome, const std::string& reason,
               Candidate next, bool is_certain = true);
  void pass(Standing& standing, const Call& call, Evidence evidence);
  void store(const Standing& standing) const;
  void recall(Standing& standing, const Candidate& candidate);
  [[nodiscard]] std::vector<RuntimeInfo> runtimes();
  [[nodiscard]] std::string name_of(const Candidate& candidate, const Candidate& beside);

  const Model model_;
  const Options options_;
  const store::Cache cache_;
  const Runtimes find_runtimes_;

  std::mutex mutex_;
  std::vector<std::pair<Candidate, std::unique_ptr<Standing>>> standings_;
  std::once_flag found_runtimes_;
  std::vector<RuntimeInfo> runtimes_;
  std::mutex checking_;
};

/// The candidate at its own level and each lower one, from the highest.
[[nodiscard]] std::vector<Candidate> levels_of(const Candidate& candidate);

}  // namespace ortwise::decide
