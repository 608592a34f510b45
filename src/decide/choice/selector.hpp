#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "decide/choice/context.hpp"
#include "decide/judge/trial.hpp"
#include "engine/engine.hpp"

namespace ortwise::decide {

/// A candidate that may serve, with its engine built.
struct Selected {
  Candidate candidate;
  std::shared_ptr<engine::Engine> engine;
  Verdict verdict;
  std::string verdict_key;
};

/// Works down the chain of candidates, and writes what became of each into the report.
class Selector {
 public:
  /// `options` are the context's, with the caller's samples if there are any.
  /// `planned` comes before the chain; it may be null, and must outlive the selector.
  Selector(std::shared_ptr<const Context> context, Options options,
           const plans::Entry* planned = nullptr);

  /// What the first `next` would give, without building its engine.
  [[nodiscard]] Selected choose() &&;

  /// The next candidate that works. Throws, with every reason, when none is left.
  [[nodiscard]] Selected next(Report& report);
  /// Tells it that the one from `next` failed while serving, and how.
  void dropped(const Selected& selected, Outcome outcome);

  /// The reference's engine is built only if none is in use, so it can go straight into service.
  [[nodiscard]] std::shared_ptr<engine::Engine> engine_for(const Candidate& candidate);

  /// Whether the CPU may answer in an accelerator's place.
  [[nodiscard]] bool allows_cpu() const { return allows_cpu_; }
  /// The reference.
  [[nodiscard]] const Candidate& cpu() const { return context_->cpu; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const store::Cache& cache() const { return cache_; }

 private:
  std::optional<Selected> attempt(const Choice& choice, const plans::Entry* planned,
                                  Reference& reference, Report& report);
  [[nodiscard]] Selected recall(const Candidate& candidate, const Verdict& planned) const;
  Selected judge(const Candidate& candidate, Reference& reference, Report& report);
  void weigh_speed(Verdict& verdict, const Candidate& candidate, Report& report) const;
  [[nodiscard]] bool must_be_fast(const Candidate& candidate) const;
  [[nodiscard]] bool needs_timing(const Verdict& verdict) const;
  void queue_retry(const Candidate& candidate, Outcome outcome);
  void describe(const Selected& selected, Report& report) const;

  std::shared_ptr<const Context> context_;
  const Model& model_;
  const store::Cache& cache_;
  const Request& request_;
  Options options_;
  const plans::Entry* planned_;
  bool builds_engines_ = true;
  std::weak_ptr<engine::Engine> cpu_engine_;
  std::vector<Skipped> skipped_;
  std::deque<Choice> queue_;
  bool allows_cpu_ = false;
  bool has_served_ = false;
};

}  // namespace ortwise::decide
