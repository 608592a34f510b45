#include "doctor/model_checks.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "doctor/model/checks.hpp"
#include "machine/host/devices.hpp"
#include "machine/providers/catalogue.hpp"
#include "model/inputs.hpp"
#include "support/base/log.hpp"

namespace ortwise::doctor_checks {
namespace {

using namespace with_model;

struct Entrant {
  Candidate candidate;
  /// Why a session would not try it; empty if it would.
  std::string passed_over;
};

bool compiles_for_minutes(const std::string& token) {
  return token == "tensorrt" || token == "nvrtx";
}

// What a session would try and, unless providers were named, the others that are installed.
std::vector<Entrant> entrants(const decide::Context& context) {
  const Host& host = context.machine.host;
  const Proposal proposal = context.proposal();
  std::vector<Entrant> list;
  for (const Choice& choice : proposal.chain) {
    if (!std::ranges::all_of(choice.candidate.providers, providers::is_cpu)) {
      list.push_back({choice.candidate});
    }
  }
  if (context.request.source != Source::policy) return list;
  for (const auto* spec : providers::catalogue()) {
    const auto leads = [&](const Entrant& entrant) {
      return entrant.candidate.providers.front().name == spec->token;
    };
    if (spec == &providers::cpu() || spec->remote || !providers::offered_by(*spec, host) ||
        std::ranges::any_of(list, leads)) {
      continue;
    }
    const auto skipped = std::ranges::find(proposal.skipped, spec->token, &Skipped::provider);
    list.push_back({decide::complete({{spec->token}}, context.request, host),
                    skipped == proposal.skipped.end() ? "it does not name it" : skipped->reason});
  }
  return list;
}

class Examination {
 public:
  Examination(const decide::Context& context, const Options& options,
              const std::set<std::string>& started, const os::Path& reduce_to)
      : context_(context),
        options_(options),
        started_(started),
        reduce_to_(reduce_to),
        reference_(context.model, context.cpu, options) {}

  Findings run() && {
    const RuntimeInfo runtime = host::runtime_of(context_.machine, context_.cpu);
    if (auto finding = check_age(context_.model, runtime, {}, Severity::error)) return {*finding};
    if (auto finding = check_on_cpu(context_, options_)) {
      if (finding->severity == Severity::error) return {*finding};
      findings_.push_back(std::move(*finding));
    }
    examine_all();
    return std::move(findings_);
  }

 private:
  // A fallback list or a requirement needs only one provider, and so fails only when all do.
  void examine_all() {
    const decide::Request& request = context_.request;
    bool served =
        !decide::needs_accelerator(options_) &&
        (request.source == Source::policy || std::ranges::any_of(request.list, providers::is_cpu));
    std::set<std::string> needed;
    for (const Entrant& entrant : entrants(context_)) {
      const Provider& lead = entrant.candidate.providers.front();
      const bool works = examine(entrant);
      if (entrant.passed_over.empty() &&
          host::can_drive(options_.requirement, context_.machine.host, lead, context_.cache)) {
        served |= works;
        needed.insert(lead.name);
      }
    }
    if (served || request.source == Source::explicit_list) return;
    for (Finding& finding : findings_) {
      if (finding.severity == Severity::warning && needed.contains(finding.provider)) {
        finding.severity = Severity::error;
      }
    }
  }

  // True if it could serve.
  bool examine(const Entrant& entrant) {
    const auto starts = [&](const Provider& provider) { return started_.contains(provider.name); };
    if (!std::ranges::all_of(entrant.candidate.providers, starts)) return false;
    const bool strict = context_.request.source == Source::explicit_list;
    JudgedCandidate judged{
        .context = context_,
        .options = options_,
        .reference = reference_,
        .failure = strict ? Severity::error : Severity::warning,
        .hindrance = entrant.passed_over.empty() ? Severity::warning : Severity::info};
    try {
      judged.candidate = host::place_on(context_.machine, entrant.candidate);
    } catch (const Error& error) {
      log(LogLevel::debug, error.what());
      return false;
    }
    if (!entrant.passed_over.empty() && compiles_for_minutes(judged.token())) {
      findings_.push_back(not_chosen(judged, entrant));
      return false;
    }
    const RuntimeInfo runtime = host::runtime_of(context_.machine, judged.candidate);
    if (auto finding = check_age(context_.model, runtime, judged.token(), judged.failure)) {
      findings_.push_back(std::move(*finding));
      return false;
    }
    judged.verdict = judge(judged.candidate);
    check_outcome(judged, findings_);
    check_answers(judged, reduce_to_, findings_);
    check_placement(judged, findings_);
    check_speed(judged, findings_);
    check_quantisation(judged, findings_);
    check_shapes(judged, findings_);
    if (judged.works() && !entrant.passed_over.empty()) {
      findings_.push_back(not_chosen(judged, entrant));
    }
    return judged.works();
  }

  // Stored verdicts are not read, since the user may have mended something since.
  decide::Verdict judge(const Candidate& candidate) {
    decide::Trial trial(context_.model, candidate, reference_, options_);
    decide::Verdict verdict = trial.judge();
    if (options_.verify)
      decide::apply_conviction(context_.model, candidate, context_.cache, verdict);
    if (verdict.outcome == Outcome::used) trial.measure(verdict);
    // It has been seen to start, whatever its message suggests.
    if (verdict.outcome == Outcome::unavailable) verdict.outcome = Outcome::failed;
    return verdict;
  }

  static Finding not_chosen(const JudgedCandidate& judged, const Entrant& entrant) {
    return {.code = "not-chosen",
            .provider = judged.token(),
            .summary = fmt::format("the policy passes {} over for this model", judged.token()),
            .evidence = {entrant.passed_over},
            .remedy = fmt::format("add --provider {} to use it, or let 'ortwise tune' measure it",
                                  judged.token())};
  }

  const decide::Context& context_;
  const Options& options_;
  const std::set<std::string>& started_;
  const os::Path& reduce_to_;
  decide::Reference reference_;
  Findings findings_;
};

}  // namespace

std::vector<Finding> check_model(const Model& model, const Options& options,
                                 const std::set<std::string>& started,
                                 const std::filesystem::path& reduce_to) {
  // An unmet requirement is the machine's fault, and the model can be examined all the same.
  Options unconditional = options;
  unconditional.requirement = {};
  const decide::Context context(model, std::move(unconditional));
  // A trial would pass over a shape that does not fit, and use one of its own.
  if (options.samples.empty() && !options.shapes.empty()) {
    static_cast<void>(model::complete_inputs(model, {}, {.shapes = options.shapes}));
  }
  return Examination(context, options, started, reduce_to).run();
}

}  // namespace ortwise::doctor_checks
