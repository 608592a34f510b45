#include "decide/judge/trial.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "engine/configuration.hpp"
#include "engine/recipes.hpp"
#include "engine/specialise.hpp"
#include "graph/passes.hpp"
#include "graph/recipe.hpp"
#include "model/model.hpp"
#include "support/base/phrases.hpp"
#include "support/base/statistics.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::decide {
namespace {

class Trial {
 public:
  Trial(const Candidate& candidate, Reference& reference, const Options& options,
        engine::RemoteEngine& worker, Verdict& verdict)
      : model_(reference.original()),
        candidate_(candidate),
        reference_(reference),
        options_(options),
        engine_(worker),
        verdict_(verdict) {}

  void examine(bool keeps_compiled);
  /// For a candidate that passed: adds its time against the CPU's, in interleaved rounds.
  void measure();

 private:
  void check_answers();
  bool check(const Sample& sample);
  void run_once();
  [[nodiscard]] bool can_run(const Sample& sample) const;

  const Model& model_;
  const Candidate& candidate_;
  Reference& reference_;
  const Options& options_;
  engine::RemoteEngine& engine_;
  Verdict& verdict_;
  const Sample* to_time_ = nullptr;
};

void Trial::examine(bool keeps_compiled) {
  const engine::Traits traits = engine::traits_of(candidate_);
  if (traits.captures_graphs) {
    // A call that fails during a capture can leave the driver unusable for the whole process.
    engine::RemoteEngine other(options_, 0);
    try_failing_call(other, candidate_, verdict_);
  } else {
    try_failing_call(engine_, candidate_, verdict_);
  }
  if (verdict_.outcome != Outcome::used) return;
  verdict_.placement = engine_.open(model_, candidate_, options_.cache && keeps_compiled);
  const auto& nodes = verdict_.placement.nodes;
  if (!nodes.empty() && !nodes.contains(candidate_.providers[0].name)) {
    return verdict_.reject(Outcome::no_nodes, "it starts, but takes none of the model's nodes",
                           "use another provider: this one lacks the model's operators or types");
  }
  const bool reduced = graph::reduces_precision(candidate_.recipe) || traits.reduces_precision ||
                       is_half_precision(model_.info());
  if (!options_.verify) {
    verdict_.verification.note = "checking was switched off";
    return run_once();
  }
  const auto fits = [this](const Sample& sample) {
    return engine::accepts(candidate_, sample.inputs);
  };
  if (!candidate_.shapes.empty() && std::ranges::none_of(reference_.samples(), fits)) {
    reference_.add_with_shapes(candidate_.shapes);
  }
  if (graph::has_pass(candidate_.recipe, graph::trim_padding_name) &&
      reference_.add_padded().empty()) {
    return verdict_.reject(Outcome::failed, "no padded batch could be made up to check it on",
                           "leave the pass 'trim-padding' out");
  }
  const bool has_samples = !reference_.samples().empty();
  if (!reference_.hopeless()) verdict_.checks_left = reduced ? real_checks_reduced : real_checks;
  verdict_.verification.note = has_samples ? "every output was empty or NaN" : reference_.problem();
  if (reference_.stopped() == worker::Lost::Why::timed_out) {
    verdict_.cpu_given_ms = time_given_ms(options_);
  }
  verdict_.transient = reference_.stopped() == worker::Lost::Why::out_of_memory ||
                       (reference_.hopeless() && is_shortage(reference_.problem()));
  if (!has_samples || model::is_random(model_)) run_once();
  if (!has_samples) return;
  if (model::is_random(model_)) engine_.open(reference_.model(), candidate_, /*use_cache=*/false);
  check_answers();
  const auto runnable = [this](const Sample& sample) { return can_run(sample); };
  if (std::ranges::none_of(reference_.samples(), runnable)) {
    verdict_.verification.note =
        "every sample has an empty input, or a shape that it does not take";
  }
}

// To see whether it crashes. An error proves nothing, as these inputs may be at fault.
void Trial::run_once() {
  const auto inputs = reference_.any_inputs();
  if (!inputs || !can_run({inputs->inputs})) return;
  try {
    engine_.run(inputs->inputs);
  } catch (const Error& error) {
    if (is_missing_support(error.cause())) throw;
  }
}

bool Trial::can_run(const Sample& sample) const {
  if (!engine::accepts(candidate_, sample.inputs)) return false;
  if (engine::feeds_frozen_weight(model_, candidate_.recipe, sample.inputs)) return false;
  return !engine::traits_of(candidate_).crashes_on_empty_tensors ||
         !has_empty_tensor(sample.inputs);
}

void Trial::check_answers() {
  // A guessed size can be too small for a healthy provider, so a larger one may clear it.
  std::optional<Error> failure;
  std::int64_t largest_failed = 0;
  std::int64_t largest_passed = 0;
  const auto& samples = reference_.samples();
  for (std::size_t i = 0; i < samples.size() ||
                          (largest_failed >= largest_passed && failure && reference_.add_larger());
       ++i) {
    const Sample& sample = samples[i];
    if (!can_run(sample)) continue;
    try {
      if (!check(sample)) return;
      if (to_time_ == nullptr) to_time_ = &sample;
      largest_passed =
          std::max(largest_passed, sample.guessed_size > 0 ? sample.guessed_size : INT64_MAX);
    } catch (const Error& error) {
      if (sample.guessed_size == 0) throw;
      failure = error;
      largest_failed = std::max(largest_failed, sample.guessed_size);
    }
  }
  if (failure && largest_failed >= largest_passed) throw Error(*failure);
}

bool Trial::check(const Sample& sample) {
  const bool is_own_arithmetic = graph::reduces_precision(candidate_.recipe);
  const Ruling ruling =
      reference_.rule(sample, engine_.run(sample.inputs).outputs,
                      allowance_for(candidate_, options_, verdict_.tolerance),
                      is_own_arithmetic ? reference_.sizes_for(sample) : std::vector<double>());
  const bool is_real = sample.real && !is_blank(sample.inputs);
  verdict_.weigh(
      ruling, is_real,
      (sample.real ? "the sample " : "generated ") + brief_shapes(shapes_text(sample.inputs)));
  if (verdict_.outcome == Outcome::used) verdict_.coverage.add_integers(sample.inputs);
  // A saturated answer counts here, since `probe_edges` and the tuner look behind it.
  if (verdict_.outcome == Outcome::used && is_real && ruling.evidence != Evidence::none) {
    verdict_.count(model_, sample.inputs);
  }
  return verdict_.outcome == Outcome::used;
}

void Trial::measure() {
  constexpr double round_ms = 10;
  verdict_.speed.emplace();
  try {
    if (to_time_ == nullptr && !options_.verify && !reference_.samples().empty()) {
      to_time_ = &reference_.samples().front();
      if (!can_run(*to_time_)) return;
      engine_.run(to_time_->inputs);
    }
    if (to_time_ == nullptr) return;
    std::vector<double> ratios;
    const std::size_t rounds = to_time_->cpu_ms > 300 ? 1 : 5;
    while (needs_another_round(ratios, rounds)) {
      const auto cpu_ms = reference_.time(*to_time_, round_ms);
      if (!cpu_ms) return;
      ratios.push_back(engine_.time(to_time_->inputs, round_ms) / *cpu_ms);
    }
    verdict_.speed = {median(ratios), shapes_text(to_time_->inputs), to_time_->guessed_size > 0};
  } catch (const Error& error) {
    if (to_time_->guessed_size == 0) verdict_.reject(error, candidate_);
  } catch (const worker::Lost& lost) {
    verdict_.reject(lost);
  }
}

}  // namespace

void run_trial(const Candidate& candidate, Reference& reference, const Options& options,
               const Terms& terms, engine::RemoteEngine& worker, Verdict& verdict) {
  Trial trial(candidate, reference, options, worker, verdict);
  try {
    trial.examine(terms.keeps_compiled);
  } catch (const Error& error) {
    if (blames_recipe(error, candidate)) throw;
    verdict.reject(error, candidate);
    // One caller's odd input must not cost every later caller the provider.
    verdict.transient |= verdict.refused_inputs && names_inputs(options);
  } catch (const worker::Lost& lost) {
    verdict.reject(lost, candidate);
  }
  if (terms.timed && verdict.outcome == Outcome::used) trial.measure();
  // Without a worker, a probe's crash would be the application's.
  if (verdict.outcome != Outcome::used || !options.verify || !worker.why_local().empty() ||
      engine::traits_of(candidate).cpu_only) {
    return;
  }
  probe_edges(candidate, reference, options, terms, worker, verdict);
}

bool needs_another_round(const std::vector<double>& ratios, std::size_t rounds) {
  if (ratios.size() < rounds) return true;
  const double slowdown = median(ratios);
  return ratios.size() < 7 * rounds && slowdown > tolerated_planned_slowdown &&
         slowdown < 2 * tolerated_slowdown;
}

bool has_empty_tensor(const Inputs& inputs) {
  return std::ranges::any_of(inputs, [](const Input& input) {
    return input.value.kind() == ValueKind::tensor && input.value.tensor().size() == 0;
  });
}

}  // namespace ortwise::decide
