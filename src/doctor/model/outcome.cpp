#include <fmt/core.h>

#include "base/text.hpp"
#include "doctor/model/checks.hpp"
#include "providers/options.hpp"

namespace ortwise::doctor_checks::with_model {
namespace {

Finding success(const Subject& subject) {
  const trial::Verdict& verdict = subject.verdict;
  const Verification& verification = verdict.verification;
  Finding finding{.provider = subject.token()};
  if (verification.status == Verification::Status::verified) {
    const bool real = verification.basis == Verification::Basis::real;
    finding.code = "answers-right";
    finding.summary = subject.token() + " runs the model and gives the CPU's answers";
    finding.evidence = {fmt::format("the worst error is {:.2g}, on {} inputs",
                                    verification.error.value_or(0), real ? "real" : "generated")};
    if (!real) finding.remedy = "add --input: some faults show only on real data";
  } else {
    finding.code = "answers-unverified";
    finding.summary = subject.token() + " loads the model, but its answers were not compared";
    finding.remedy = subject.options.verify ? "give inputs that the CPU can run, with --input"
                                            : "leave out --no-verify";
  }
  if (!verification.note.empty()) finding.evidence.push_back(verification.note);
  if (!verdict.placement.nodes.empty()) {
    finding.evidence.push_back(placement_text(verdict.placement));
  }
  if (verdict.speed) {
    finding.evidence.push_back(fmt::format("it takes {:.2f} times the CPU's time on {}",
                                           verdict.speed->slowdown, verdict.speed->shapes));
  }
  return finding;
}

}  // namespace

void check_outcome(const Subject& subject, Findings& findings) {
  Finding finding;
  switch (subject.verdict.outcome) {
    case Outcome::used: return findings.push_back(success(subject));
    case Outcome::failed:
      finding = {.code = "fails-on-model", .summary = " starts, but fails on this model"};
      break;
    case Outcome::crashed:
      finding = {.code = "crashes-on-model", .summary = " starts, but crashes on this model"};
      break;
    case Outcome::timed_out:
      finding = {.code = "times-out-on-model", .summary = " does not finish in time"};
      break;
    default: return;
  }
  finding.severity = subject.failure;
  finding.provider = subject.token();
  finding.summary.insert(0, subject.token());
  finding.evidence = {subject.verdict.reason};
  finding.remedy = subject.verdict.remedy;
  // Waiting out a second time limit is not worth the chance.
  if (subject.verdict.outcome != Outcome::timed_out) offer_safer_form(subject, finding);
  findings.push_back(std::move(finding));
}

void offer_safer_form(const Subject& subject, Finding& finding) {
  const auto safer = trial::safer_form(subject.candidate);
  if (!safer) return;
  std::vector<std::string> flags;
  for (std::size_t i = 0; i < safer->providers.size(); ++i) {
    auto before = providers::ort_options(subject.candidate.providers[i]);
    for (const auto& [key, value] : providers::ort_options(safer->providers[i])) {
      if (before[key] == value) continue;
      flags.push_back(fmt::format("--option {}.{}={}", safer->providers[i].name, key, value));
    }
  }
  trial::Trial trial(subject.context.model, *safer, subject.reference, subject.options);
  if (trial.judge().outcome == Outcome::used) {
    finding.remedy =
        fmt::format("add {}, with which it passes; a session falls back to that", join(flags, " "));
  } else {
    finding.evidence.push_back(join(flags, " ") + " does not help");
  }
}

}  // namespace ortwise::doctor_checks::with_model
