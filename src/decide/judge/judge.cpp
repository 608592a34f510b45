#include "decide/judge/judge.hpp"

#include <fmt/core.h>

#include "decide/judge/trial.hpp"
#include "engine/engine.hpp"
#include "graph/copies.hpp"
#include "machine/host/identity.hpp"
#include "machine/providers/json.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::decide {
namespace {

Verdict::Keys keys_for(const Model& model, Candidate candidate, const Options& options,
                       double tolerance, const store::Cache& cache) {
  if (!cache.enabled() || engine::traits_of(candidate).is_reference) return {};
  const std::string setup = host::Identity(candidate, cache).of_setup(model);
  const auto key = [&] { return setup + dump_json(providers::candidate_json(candidate)); };
  // A sidecar can change the precision.
  const std::string exact =
      fmt::format("{} {} {} {} {}", key(), tolerance, may_widen(candidate, options), options.verify,
                  to_string(model.info().precision));
  candidate.settings = {};
  return {exact, key(), /*wrong_is_final=*/rule_for(candidate.recipe) == Rule::usual};
}

// A provider that lost on one size of input may win on the size that the caller has now.
bool needs_timing(const Verdict& verdict, const Reference& reference, const Options& options) {
  if (verdict.outcome != Outcome::used) return false;
  if (!verdict.speed) return true;
  if (verdict.speed->slowdown <= tolerated_slowdown || !names_inputs(options)) return false;
  const auto now = reference.any_inputs();
  return now && (shapes_text(now->inputs) != verdict.speed->shapes ||
                 now->guessed_shapes != verdict.speed->guessed_shapes);
}

// Unset if these options could overturn what is stored, with other inputs or with more time.
std::optional<Verdict> recall(const Candidate& candidate, const Verdict::Keys& keys,
                              const Options& options, const Terms& terms,
                              const store::Cache& cache) {
  auto stored = load_verdict(cache, keys.exact);
  if (stored && stored->outcome == Outcome::wrong_answer && terms.planned != nullptr &&
      is_past_generated_inputs(candidate, *terms.planned)) {
    stored.reset();
  }
  if (stored && (stored->refused_inputs ? !names_inputs(options)
                                        : stored->cpu_given_ms == 0 ||
                                              stored->cpu_given_ms >= time_given_ms(options))) {
    return stored;
  }
  if (terms.planned == nullptr || (options.verify && !terms.planned->verification.basis)) return {};
  Verdict planned = *terms.planned;
  if (!options.verify) planned.checks_left = 0;
  return planned;
}

Verdict try_out(const Candidate& candidate, Reference& reference, const Options& options,
                const Terms& terms, Verdict verdict, const store::Cache& cache) {
  std::optional<engine::RemoteEngine> own;
  engine::RemoteEngine& worker = terms.worker != nullptr ? *terms.worker : own.emplace(options, 0);
  run_trial(candidate, reference, options, terms, worker, verdict);
  verdict.why_unprotected = worker.why_local();
  // The worker reads the file anew, so its verdict may be about another model.
  model::expect_unchanged(reference.original());
  // The tuner tries many settings, and what one of them gets wrong says nothing of the others.
  if (!own) verdict.wrong_on_real_input = false;
  if (own) release(worker, verdict, store::Cache(false));
  // A trial that was cut short says nothing about the provider.
  if (options.stop.stop_requested()) return verdict;
  if (verdict.outcome == Outcome::crashed) {
    engine::discard_compiled(reference.original(), candidate, cache);
  }
  if (own || verdict.outcome != Outcome::used) save_verdict(cache, verdict);
  return verdict;
}

std::vector<Value> in_main_memory(const Outputs& outputs) {
  std::vector<Value> values = *TensorAccess::values(outputs);
  for (Value& value : values) {
    if (value.kind() == ValueKind::tensor && value.tensor().on_device()) value = clone(value);
  }
  return values;
}

}  // namespace

Verdict judge(const Candidate& candidate, Reference& reference, const Options& options,
              const Terms& terms) {
  const Model& model = reference.original();
  const engine::Traits traits = engine::traits_of(candidate);
  if (traits.is_reference && !terms.afresh) {
    return {.verification = {.status = Verification::Status::reference}};
  }
  const store::Cache cache(options.cache);
  // A recipe that reduces precision gets no wider tolerance for it.
  const bool strict = rule_for(candidate.recipe) == Rule::strict;
  const double usual =
      base_tolerance(!strict && has_reduced_precision(model.info(), traits.reduces_precision));
  const double tolerance = options.tolerance.value_or(terms.tolerance.value_or(usual));
  const Verdict::Keys keys = keys_for(model, candidate, options, tolerance, cache);

  const std::optional<Verdict> known = recall(candidate, keys, options, terms, cache);
  const bool is_best_known = known && is_past_generated_inputs(candidate, *known) &&
                             options.samples.empty() && terms.worker == nullptr;
  const bool is_enough =
      known && !terms.afresh && !(terms.timed && needs_timing(*known, reference, options));
  Verdict verdict = is_enough || is_best_known
                        ? *known
                        : try_out(candidate, reference, options, terms,
                                  {.tolerance = tolerance, .keys = keys}, cache);
  verdict.tolerance = tolerance;
  verdict.keys = keys;
  if (verdict.outcome != Outcome::used || !options.verify) return verdict;

  // This trial's inputs may not be the ones that showed a fault.
  auto earlier = load_verdict(cache, keys.any_settings);
  if (!earlier || earlier->tolerance < tolerance)
    earlier = keys.wrong_is_final ? known : std::nullopt;
  if (earlier && earlier->outcome == Outcome::wrong_answer) verdict.reject_answer(earlier->reason);
  return verdict;
}

bool is_past_generated_inputs(const Candidate& candidate, const Verdict& verdict) {
  return rule_for(candidate.recipe) == Rule::strict && verdict.outcome == Outcome::used &&
         verdict.verification.basis == Verification::Basis::real;
}

void release(engine::RemoteEngine& worker, Verdict& verdict, const store::Cache& cache) {
  if (verdict.outcome != Outcome::used) return;
  try {
    worker.close();
  } catch (const worker::Lost& lost) {
    verdict.reject(lost);
    verdict.reason = "on releasing the session, " + verdict.reason;
  }
  save_verdict(cache, verdict);
}

Verdict CallJudge::judge(const Candidate& candidate, Verdict verdict, const Call& call) {
  const ModelInfo& info = model_.opened().info();
  const Comparison comparison =
      model::is_random(model_.opened())
          ? compare_without_randomness(candidate, call.inputs)
          : compare(info, in_main_memory(call.expected), in_main_memory(call.answer),
                    rule_for(candidate.recipe));
  const auto noise = [&] {
    // One input cannot set the floor, so the reference adds generated ones to it.
    Options options = options_;
    options.samples = {clone(call.inputs)};
    Reference reference(model_.loadable(), cpu_, options);
    const auto& samples = reference.samples();
    return reference.noise(!samples.empty() && samples.front().real ? &samples.front() : nullptr);
  };
  const int checks_before = verdict.checks_left;
  verdict.weigh(info,
                {comparison, rule_for(candidate.recipe), call.real,
                 "a call with " + shapes_text(call.inputs)},
                may_widen(candidate, options_) ? std::function<Noise()>(noise) : nullptr);
  // Generated inputs may never show this fault again, even if the call's own were made up.
  verdict.wrong_on_real_input = verdict.outcome != Outcome::used;
  if (verdict.wrong_on_real_input || verdict.checks_left != checks_before) {
    save_verdict(cache_, verdict);
  }
  return verdict;
}

Comparison CallJudge::compare_without_randomness(const Candidate& candidate, const Inputs& inputs) {
  std::unique_lock lock(mutex_);
  if (!steady_candidate_ || steady_candidate_->is_spoilt()) {
    const Model steady = graph::without_randomness(model_.loadable()).value();
    const store::Cache none(false);
    steady_cpu_ = std::make_shared<engine::Engine>(steady, cpu_, none);
    steady_candidate_ = std::make_shared<engine::Engine>(steady, candidate, none);
  }
  const auto [cpu, other] = std::pair(steady_cpu_, steady_candidate_);
  lock.unlock();
  return compare(model_.opened().info(), in_main_memory(cpu->run(inputs)),
                 in_main_memory(other->run(inputs)), rule_for(candidate.recipe));
}

}  // namespace ortwise::decide
