#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "decide/judge/reference.hpp"
#include "engine/remote.hpp"

namespace ortwise::decide {

/// A model with values for its inputs.
struct Case {
  Model model;
  Inputs inputs;
};

/// A case that the provider was seen to get wrong.
struct Fault {
  Case shown_by;
  std::vector<Value> expected;
  /// Empty if it failed.
  std::vector<Value> actual;
  std::string objection;
  mutable Noise noise;
};

struct OutOfTime : std::runtime_error {
  OutOfTime() : std::runtime_error("the time ran out") {}
};

/// Runs cases on the CPU and on the provider, each in a worker that outlasts them.
/// Every run throws OutOfTime once the deadline has passed, or the caller has asked to stop.
class Bench {
 public:
  using Clock = std::chrono::steady_clock;
  /// Unset if it was refused or the worker was lost.
  using Answer = std::optional<std::vector<Value>>;

  /// `options` must outlive it.
  Bench(Candidate provider, Candidate cpu, const Options& options, const Allowance& allowance);

  void allow(std::chrono::milliseconds time) { deadline_ = Clock::now() + time; }

  [[nodiscard]] Answer on_provider(const Case& test);
  [[nodiscard]] Answer on_cpu(const Case& test);

  /// Makes a refusal or a crash the fault to look for, where the CPU answers.
  void seek_failures() { seeks_failures_ = true; }
  [[nodiscard]] bool seeks_failures() const { return seeks_failures_; }

  /// Runs it on both.
  [[nodiscard]] std::optional<Fault> fault_in(const Case& test);
  /// Why `answer` is wrong for the fault's case, by the rule that found the fault.
  [[nodiscard]] std::optional<std::string> objection(const Fault& terms,
                                                     const std::vector<Value>& answer) const;

  [[nodiscard]] const Candidate& provider() const { return provider_; }
  [[nodiscard]] const Candidate& cpu() const { return cpu_; }
  [[nodiscard]] double tolerance() const { return allowance_.tolerance; }
  [[nodiscard]] int provider_runs() const { return provider_runs_; }
  /// Why the last run that gave no answer did not.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

 private:
  Answer run(std::unique_ptr<engine::RemoteEngine>& engine, const Candidate& candidate,
             const Case& test);

  Candidate provider_;
  Candidate cpu_;
  const Options& options_;
  Allowance allowance_;
  bool seeks_failures_ = false;
  Clock::time_point deadline_ = Clock::time_point::max();
  std::unique_ptr<engine::RemoteEngine> provider_engine_;
  std::unique_ptr<engine::RemoteEngine> cpu_engine_;
  int provider_runs_ = 0;
  std::string refusal_;
};

/// The first of the reference's samples and variations that shows one.
[[nodiscard]] std::optional<Fault> find_fault(Reference& reference, Bench& bench);

}  // namespace ortwise::decide
