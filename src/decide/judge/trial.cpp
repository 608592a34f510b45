#include "decide/judge/trial.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "decide/judge/causes.hpp"
#include "decide/judge/failing_call.hpp"
#include "engine/configuration.hpp"
#include "engine/recipes.hpp"
#include "engine/specialise.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/options.hpp"
#include "model/model.hpp"
#include "support/base/statistics.hpp"
#include "support/base/tensors.hpp"
#include "support/base/text.hpp"

namespace ortwise::decide {
namespace {

// Rounding errors depend on the data, so reduced precision gets a longer probation.
constexpr int real_checks = 1;
constexpr int real_checks_reduced = 8;

bool mentions_any(const std::string& text, std::initializer_list<std::string_view> words) {
  const std::string lowered = lower(text);
  return std::ranges::any_of(words, [&](auto word) { return contains(lowered, word); });
}

bool is_shortage(const std::string& text) {
  return mentions_any(
      text, {"out of memory", "out_of_memory", "outofmemory", "failed to allocate", "alloc_failed",
             "bad_alloc", "busy", "no space", "device lost", "temporarily unavailable"});
}

// Some providers touch their driver only when the model loads, or when it first runs.
bool is_missing_support(const std::string& text) {
  return mentions_any(text, {"cannot open shared object", "failed to load library", "gpu adapter",
                             "supported adapter", "software adapter", "driver", "no device",
                             "is not available", "capable device"});
}

std::string conviction_key(const Model& model, Candidate candidate, const store::Cache& cache) {
  candidate.settings = {};
  return engine::identity(model, candidate, cache) + " on a real call";
}

bool names_inputs(const Options& options) {
  return !options.samples.empty() || !options.shapes.empty();
}

double time_given_ms(const Options& options) {
  const std::chrono::duration<double, std::milli> compiling = options.compile_limit;
  return (compiling + options.run_limit).count();
}

}  // namespace

Trial::Trial(Model model, Candidate candidate, Reference& reference, const Options& options)
    : model_(std::move(model)),
      candidate_(std::move(candidate)),
      reference_(reference),
      options_(options),
      engine_(options, 0) {}

Verdict Trial::judge() {
  try {
    Verdict verdict;
    examine(verdict);
    return verdict;
  } catch (const Error& error) {
    if (blames_recipe(error, candidate_)) throw;
    Verdict verdict = verdict_on(error, candidate_);
    // One caller's odd input must not cost every later caller the provider.
    verdict.transient |= verdict.refused_inputs && names_inputs(options_);
    return verdict;
  } catch (const worker::Lost& lost) {
    return verdict_on(lost, candidate_);
  }
}

void Trial::examine(Verdict& verdict) {
  if (engine::traits_of(candidate_).captures_graphs) {
    // A call that fails during a capture can leave the driver unusable for the whole process.
    check_errors(candidate_, options_, verdict);
  } else {
    try_failing_call(engine_, candidate_, verdict);
  }
  if (verdict.outcome != Outcome::used) return;
  verdict.placement = engine_.open(model_, candidate_, options_.cache);
  const auto& nodes = verdict.placement.nodes;
  if (!nodes.empty() && !nodes.contains(candidate_.providers[0].name)) {
    verdict.outcome = Outcome::no_nodes;
    verdict.reason = "it starts, but takes none of the model's nodes";
    verdict.remedy = "use another provider: this one lacks the model's operators or types";
    return;
  }
  const bool strict = rule_for(candidate_.recipe) == Rule::strict;
  const bool reduced =
      strict ||
      has_reduced_precision(model_.info(), engine::traits_of(candidate_).reduces_precision);
  verdict.tolerance = options_.tolerance.value_or(base_tolerance(reduced && !strict));
  if (!options_.verify) {
    verdict.verification.note = "checking was switched off";
    return run_once();
  }
  const bool has_samples = !reference_.samples().empty();
  if (!reference_.hopeless()) verdict.checks_left = reduced ? real_checks_reduced : real_checks;
  verdict.verification.note = has_samples ? "every output was empty or NaN" : reference_.problem();
  if (reference_.stopped() == worker::Lost::Why::timed_out) {
    verdict.cpu_given_ms = time_given_ms(options_);
  }
  verdict.transient = reference_.stopped() == worker::Lost::Why::out_of_memory ||
                      (reference_.hopeless() && is_shortage(reference_.problem()));
  if (!has_samples || model::is_random(model_)) run_once();
  if (!has_samples) return;
  if (model::is_random(model_)) engine_.open(reference_.model(), candidate_, /*use_cache=*/false);
  check_answers(verdict);
  const auto runnable = [this](const Sample& sample) { return can_run(sample); };
  if (std::ranges::none_of(reference_.samples(), runnable)) {
    verdict.verification.note = "every sample has an empty input, or a shape that it does not take";
  }
}

// To see whether it crashes. An error proves nothing, as these inputs may be at fault.
void Trial::run_once() {
  const auto inputs = reference_.any_inputs();
  if (!inputs || !can_run({*inputs})) return;
  try {
    engine_.run(*inputs);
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

void Trial::check_answers(Verdict& verdict) {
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
      if (!check(sample, verdict)) return;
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

bool Trial::check(const Sample& sample, Verdict& verdict) {
  const ModelInfo& info = model_.info();
  const Rule rule = rule_for(candidate_.recipe);
  Comparison comparison = compare(info, sample.outputs, engine_.run(sample.inputs).outputs, rule);
  if (rule == Rule::strict) judge_at_sizes(comparison, reference_.sizes_for(sample));
  auto why = objection(info, comparison, verdict.tolerance, verdict.floors);
  const bool may_widen = comparison.fault.empty() && (rule == Rule::usual || !options_.tolerance);
  if (why && may_widen) {
    const Distances& floors = reference_.floors();
    rule == Rule::usual ? raise_to(verdict.floors, floors)
                        : discount_noise(comparison, sample.noise);
    why = objection(info, comparison, verdict.tolerance, verdict.floors);
  }
  if (why) {
    verdict.reject_answer(fmt::format("{}, on {} {}", *why,
                                      sample.real ? "the sample" : "generated",
                                      shapes_text(sample.inputs)));
    verdict.verification.error = comparison.worst();
    verdict.transient = may_widen && reference_.lacks_floors();
    return false;
  }
  verdict.credit(comparison,
                 sample.real ? Verification::Basis::real : Verification::Basis::generated);
  return true;
}

void Trial::measure(Verdict& verdict) {
  constexpr double round_ms = 10;
  try {
    if (to_time_ == nullptr && !options_.verify && !reference_.samples().empty()) {
      to_time_ = &reference_.samples().front();
      if (!can_run(*to_time_)) return;
      engine_.run(to_time_->inputs);
    }
    if (to_time_ == nullptr) return;
    std::vector<double> ratios;
    for (int round = to_time_->cpu_ms > 300 ? 1 : 5; round > 0; --round) {
      const auto cpu_ms = reference_.time(*to_time_, round_ms);
      if (!cpu_ms) return;
      ratios.push_back(engine_.time(to_time_->inputs, round_ms) / *cpu_ms);
    }
    verdict.speed = {median(ratios), shapes_text(to_time_->inputs), to_time_->guessed_size > 0};
  } catch (const Error& error) {
    if (to_time_->guessed_size == 0) verdict = verdict_on(error, candidate_);
  } catch (const worker::Lost& lost) {
    verdict = verdict_on(lost);
  }
}

void Trial::finish(Verdict& verdict) {
  if (verdict.outcome != Outcome::used) return;
  try {
    engine_.close();
  } catch (const worker::Lost& lost) {
    verdict = verdict_on(lost);
    verdict.reason = "on releasing the session, " + verdict.reason;
  }
}

bool blames_recipe(const Error& error, const Candidate& candidate) {
  return error.code() == ErrorCode::bad_option && !candidate.recipe.empty();
}

void check_errors(const Candidate& candidate, const Options& options, Verdict& verdict) {
  try {
    engine::RemoteEngine engine(options, 0);
    try_failing_call(engine, candidate, verdict);
  } catch (const worker::Lost& lost) {
    verdict = verdict_on(lost);
  }
}

Verdict verdict_on(const Error& error, const Candidate& candidate) {
  Verdict verdict{.outcome = Outcome::failed,
                  .reason = fmt::format("{}: {}", error.message(), error.cause()),
                  .remedy = "use another provider for this model, or a newer runtime",
                  .transient = is_shortage(error.cause()),
                  .refused_inputs = error.code() == ErrorCode::run_failed};
  const bool at_start = error.code() != ErrorCode::bad_model &&
                        error.code() != ErrorCode::bad_input &&
                        error.code() != ErrorCode::run_failed;
  if (at_start || is_missing_support(error.cause())) {
    const auto& spec = providers::spec_of(candidate.providers.at(0));
    // In a chain, it may be a later provider that cannot start.
    const bool another = candidate.providers.size() > 1 && !error.message().starts_with(spec.token);
    const auto better = explained(error, candidate);
    const Error& best = better ? *better : error;
    verdict = {
        .outcome = Outcome::unavailable,
        .reason = another ? fmt::format("{}: {}", best.message(), best.cause()) : best.cause(),
        .remedy = better || at_start ? best.remedy() : spec.start_remedy(error.cause()),
        .transient = true};
  } else if (verdict.transient) {
    verdict.remedy = "free the device or its memory, and try again";
  }
  return verdict;
}

Verdict verdict_on(const worker::Lost& lost) {
  if (lost.why() == worker::Lost::Why::timed_out) {
    return {.outcome = Outcome::timed_out,
            .reason = lost.what(),
            .remedy = "raise the compile or run limit, or use another provider",
            .transient = true};
  }
  const bool shortage = lost.why() == worker::Lost::Why::out_of_memory || is_shortage(lost.what());
  return {.outcome = Outcome::crashed,
          .reason = lost.what(),
          .remedy = shortage ? "free some memory, and try again"
                             : "update its runtime and driver, or use another provider",
          .transient = shortage};
}

std::optional<Candidate> safer_form(const Candidate& candidate) {
  Candidate safer = candidate;
  bool changed = false;
  for (Provider& provider : safer.providers) {
    const providers::OrtOptions before = providers::ort_options(provider);
    Provider change(provider.name);
    change.raw = providers::spec_of(provider).safer;
    providers::overlay(provider, change);
    changed |= providers::ort_options(provider) != before;
  }
  return changed ? std::optional(safer) : std::nullopt;
}

std::string verdict_key(const Model& model, const Candidate& candidate, const Options& options,
                        const store::Cache& cache) {
  if (!cache.enabled()) return {};
  // A sidecar can change the precision, and with it the tolerance.
  return fmt::format("{}\n{} {} {}", engine::identity(model, candidate, cache),
                     options.tolerance.value_or(-1), options.verify,
                     to_string(model.info().precision));
}

bool still_holds(const Verdict& verdict, const Options& options) {
  if (verdict.refused_inputs) return !names_inputs(options);
  return verdict.cpu_given_ms == 0 || verdict.cpu_given_ms >= time_given_ms(options);
}

void convict(const Model& model, const Candidate& candidate, const store::Cache& cache,
             const Verdict& verdict) {
  if (cache.enabled()) save_verdict(cache, conviction_key(model, candidate, cache), verdict);
}

void apply_conviction(const Model& model, const Candidate& candidate, const store::Cache& cache,
                      Verdict& verdict) {
  if (!cache.enabled() || verdict.outcome != Outcome::used) return;
  const auto earlier = load_verdict(cache, conviction_key(model, candidate, cache));
  if (earlier && verdict.tolerance <= earlier->tolerance) verdict.reject_answer(earlier->reason);
}

bool has_empty_tensor(const Inputs& inputs) {
  return std::ranges::any_of(inputs, [](const Input& input) {
    return input.value.kind() == ValueKind::tensor && input.value.tensor().size() == 0;
  });
}

}  // namespace ortwise::decide
