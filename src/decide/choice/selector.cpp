#include "decide/choice/selector.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "decide/choice/losses.hpp"
#include "graph/recipe.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/options.hpp"
#include "model/model.hpp"
#include "support/base/log.hpp"
#include "support/base/tensors.hpp"
#include "support/base/text.hpp"

namespace ortwise::decide {
namespace {

bool has_cpu(const Choice& choice) {
  return std::ranges::any_of(choice.candidate.providers, providers::is_cpu);
}

void expect_wanted(const Options& options) {
  if (!options.stop.stop_requested()) return;
  throw Error(ErrorCode::cancelled, "opening the model was cancelled",
              "its stop token was signalled", "open it again with a fresh token");
}

std::string changed_options(const Candidate& before, const Candidate& after) {
  std::vector<std::string> changes;
  for (std::size_t i = 0; i < after.providers.size(); ++i) {
    auto old_options = providers::ort_options(before.providers[i]);
    for (const auto& [key, value] : providers::ort_options(after.providers[i])) {
      if (old_options[key] != value) changes.push_back(fmt::format("{}={}", key, value));
    }
  }
  return join(changes);
}

}  // namespace

Selector::Selector(std::shared_ptr<const Context> context, Options options,
                   const plans::Entry* planned)
    : context_(std::move(context)),
      model_(context_->model),
      cache_(context_->cache),
      request_(context_->request),
      options_(std::move(options)),
      planned_(planned) {
  Proposal proposal = context_->proposal();
  skipped_ = std::move(proposal.skipped);
  allows_cpu_ = !needs_accelerator(options_) && std::ranges::any_of(proposal.chain, has_cpu);
  for (Choice& choice : proposal.chain) queue_.push_back(std::move(choice));
}

Selected Selector::choose() && {
  builds_engines_ = false;
  Report unused;
  return next(unused);
}

Selected Selector::next(Report& report) {
  // A strict chain must work at first. Later, the CPU that it names may take over.
  if (has_served_ && allows_cpu_ && request_.source == Source::explicit_list) {
    queue_.push_back({cpu(), "it is the rest of the chain"});
  }
  Reference reference(model_, cpu(), options_);
  std::optional<Selected> selected;
  if (const plans::Entry* entry = std::exchange(planned_, nullptr)) {
    const Choice choice{entry->candidate, "the tuner found: " + plans::describe(entry->candidate)};
    selected = attempt(choice, entry, reference, report);
  }
  report.source = selected ? Source::plan : request_.source;
  if (!selected) report.skipped = skipped_;
  while (!selected) {
    if (queue_.empty()) throw nothing_works(request_, report);
    const Choice choice = std::move(queue_.front());
    queue_.pop_front();
    selected = attempt(choice, nullptr, reference, report);
  }
  expect_wanted(options_);
  describe(*selected, report);
  if (!std::exchange(has_served_, true)) {
    if (const auto warning = all_lost_warning(report)) {
      log_once(LogLevel::warning, "lost " + model::fingerprint(model_, cache_),
               fmt::format("{} {}", model_.impl().display_name, *warning));
    }
    // They may be views, which the caller has promised only for the time of opening.
    options_.samples.clear();
    options_.progress = nullptr;
    options_.stop = {};
  }
  return std::move(*selected);
}

std::optional<Selected> Selector::attempt(const Choice& choice, const plans::Entry* planned,
                                          Reference& reference, Report& report) {
  expect_wanted(options_);
  Candidate candidate = choice.candidate;
  const std::string name = candidate.providers.front().name;
  const bool strict = request_.source == Source::explicit_list && !has_served_;
  const bool is_reference = engine::traits_of(candidate).is_reference;
  Selected selected;
  bool placed = false;
  try {
    candidate = host::place_on(context_->machine, candidate);
    model::expect_supported(model_, host::runtime_of(context_->machine, candidate).version);
    if (planned != nullptr) plans::expect_same_variant(*planned, cache_);
    placed = true;
    engine::expect_usable_after_fork(candidate);
    engine::expect_bridge_free(candidate);
    if (is_reference) {
      selected.verdict.verification.status = Verification::Status::reference;
    } else if (planned != nullptr && (planned->verdict.verification.basis || !options_.verify)) {
      selected = recall(candidate, planned->verdict);
    } else {
      selected = judge(candidate, reference, report);
      reference.rest();
      if (must_be_fast(candidate)) weigh_speed(selected.verdict, candidate, report);
    }
    if (!is_reference && options_.verify) {
      apply_conviction(model_, candidate, cache_, selected.verdict);
    }
    if (selected.verdict.outcome == Outcome::used && !selected.verdict.reports_errors &&
        !engine::traits_of(candidate).cpu_only) {
      check_errors(candidate, options_, selected.verdict);
      expect_wanted(options_);
      save_verdict(cache_, selected.verdict_key, selected.verdict);
    }
    if (selected.verdict.outcome == Outcome::used) {
      selected.candidate = candidate;
      if (builds_engines_) selected.engine = engine_for(candidate);
      report.attempts.push_back({name, Outcome::used, choice.reason});
      return selected;
    }
  } catch (const Error& error) {
    expect_wanted(options_);
    // What the CPU cannot load is the model's fault, and no later candidate will do better.
    if ((is_reference && planned == nullptr) || (strict && !placed)) throw;
    if (planned == nullptr && blames_recipe(error, candidate)) throw;
    if (placed && error.code() == ErrorCode::bad_model) {
      engine::discard_compiled(model_, candidate, cache_);
    }
    selected.verdict = verdict_on(error, candidate);
  }
  const Verdict& verdict = selected.verdict;
  report.attempts.push_back({name, verdict.outcome, verdict.reason, verdict.remedy});
  if (!candidate.recipe.empty()) {
    report.attempts.back().reason += ", with the recipe " + graph::describe(candidate.recipe);
  }
  log(LogLevel::info, fmt::format("{}: {}: {}", name, to_string(verdict.outcome), verdict.reason));
  if (placed) queue_retry(candidate, verdict.outcome);
  return std::nullopt;
}

// The plan's verdict, as real calls have amended it since.
Selected Selector::recall(const Candidate& candidate, const Verdict& planned) const {
  const Options terms{.tolerance = options_.tolerance.value_or(planned.tolerance)};
  Selected selected{.verdict_key = verdict_key(model_, candidate, terms, cache_) + " plan"};
  selected.verdict = load_verdict(cache_, selected.verdict_key).value_or(planned);
  selected.verdict.tolerance = *terms.tolerance;
  if (!options_.verify) selected.verdict.checks_left = 0;
  return selected;
}

std::shared_ptr<engine::Engine> Selector::engine_for(const Candidate& candidate) {
  auto engine = candidate == cpu() ? cpu_engine_.lock() : nullptr;
  if (!engine) engine = std::make_shared<engine::Engine>(model_, candidate, cache_);
  if (candidate == cpu()) cpu_engine_ = engine;
  return engine;
}

Selected Selector::judge(const Candidate& candidate, Reference& reference, Report& report) {
  Selected selected{.verdict_key = verdict_key(model_, candidate, options_, cache_)};
  const auto stored = load_verdict(cache_, selected.verdict_key);
  if (stored && still_holds(*stored, options_) &&
      !(must_be_fast(candidate) && needs_timing(*stored))) {
    selected.verdict = *stored;
    return selected;
  }
  Trial trial(model_, candidate, reference, options_);
  Verdict& verdict = selected.verdict = trial.judge();
  // The worker reads the file anew, so its verdict may be about another model.
  model::expect_unchanged(model_);
  if (verdict.outcome == Outcome::used && must_be_fast(candidate)) {
    verdict.speed.emplace();
    trial.measure(verdict);
  }
  trial.finish(verdict);
  // A trial that was cut short says nothing about the provider.
  expect_wanted(options_);
  if (verdict.outcome == Outcome::crashed) engine::discard_compiled(model_, candidate, cache_);
  if (const std::string& why = trial.engine().why_local(); !why.empty()) {
    report.notes.push_back(fmt::format("{} was tried in this process, unprotected: {}",
                                       candidate.providers.front().name, why));
  }
  save_verdict(cache_, selected.verdict_key, verdict);
  return selected;
}

// Only what a policy has chosen is passed over for being slow. A given recipe is the user's choice.
bool Selector::must_be_fast(const Candidate& candidate) const {
  return request_.source == Source::policy &&
         !(request_.recipe && engine::traits_of(candidate).cpu_only);
}

// A provider that lost on one size of input may win on the size that the caller has now.
bool Selector::needs_timing(const Verdict& verdict) const {
  if (verdict.outcome != Outcome::used) return false;
  if (!verdict.speed) return true;
  if (verdict.speed->slowdown <= tolerated_slowdown) return false;
  if (options_.samples.empty() && options_.shapes.empty()) return false;
  const auto now = Reference(model_, cpu(), options_).any_completed();
  return now && (shapes_text(now->inputs) != verdict.speed->shapes ||
                 now->guessed_shapes != verdict.speed->guessed_shapes);
}

void Selector::weigh_speed(Verdict& verdict, const Candidate& candidate, Report& report) const {
  if (verdict.outcome != Outcome::used || !verdict.speed ||
      verdict.speed->slowdown <= tolerated_slowdown) {
    return;
  }
  const std::string finding = fmt::format("takes {:.1f} times as long as the CPU on {}",
                                          verdict.speed->slowdown, verdict.speed->shapes);
  if (verdict.speed->guessed_shapes) {
    report.notes.push_back(
        fmt::format("{} {}, but those shapes were guessed; run 'ortwise tune' on real inputs",
                    candidate.providers.front().name, finding));
  } else {
    verdict.outcome = Outcome::slower;
    verdict.reason = "it " + finding;
    verdict.remedy = "none is needed; name it as the provider to use it all the same";
  }
}

void Selector::dropped(const Selected& selected, Outcome outcome) {
  queue_retry(selected.candidate, outcome);
}

void Selector::queue_retry(const Candidate& candidate, Outcome outcome) {
  if (outcome == Outcome::unavailable || outcome == Outcome::no_nodes ||
      outcome == Outcome::slower) {
    return;
  }
  if (auto safer = safer_form(candidate)) {
    std::string reason = "its safer form works: " + changed_options(candidate, *safer);
    queue_.push_front({std::move(*safer), std::move(reason)});
  }
}

void Selector::describe(const Selected& selected, Report& report) const {
  const Candidate& candidate = selected.candidate;
  report.provider = candidate.providers.front().name;
  report.options = providers::ort_options(candidate.providers.front());
  report.runtime = host::runtime_of(context_->machine, candidate);
  report.threads = candidate.settings.intra_op_threads.value();
  report.recipe = candidate.recipe;
  report.verification = selected.verdict.verification;
  report.placement = selected.verdict.placement;
  report.warm_start = selected.engine && selected.engine->warm();
  if (engine::traits_of(candidate).cpu_only) {
    std::size_t& nodes = report.placement.nodes[report.provider];
    for (const auto& [name, count] : model_.info().operators) nodes += count;
  } else if (report.placement.nodes.empty()) {
    report.notes.emplace_back("this runtime does not say which provider took which nodes");
  }
  log(LogLevel::info, fmt::format("{} runs on {} ({})", model_.impl().display_name, report.provider,
                                  to_string(report.source)));
}

}  // namespace ortwise::decide
