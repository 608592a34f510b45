#include <fmt/core.h>

#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "doctor/model/checks.hpp"
#include "doctor/reduce/reduction.hpp"
#include "model/model.hpp"

namespace ortwise::doctor_checks::with_model {
namespace {

// Throws, with the reason, if there is nothing to search.
reduce::Fault show_again(const Subject& subject, reduce::Bench& bench) {
  const auto refuse = [](std::string cause, std::string remedy) {
    return Error(ErrorCode::run_failed, "the model cannot be searched", std::move(cause),
                 std::move(remedy));
  };
  if (subject.context.model.impl().ort_format) {
    throw refuse("an .ort file is already optimised, and cannot be cut into parts",
                 "run the doctor on the .onnx file that it was made from");
  }
  for (const trial::Sample& sample : subject.reference.samples()) {
    auto fault = bench.fault_in({subject.reference.model(), sample.inputs},
                                /*exact_integers=*/false, subject.verdict.floors);
    if (fault) return std::move(*fault);
  }
  throw refuse("none of these inputs shows the fault in a new session",
               "give the input that was answered wrongly, with --input");
}

void locate(const Subject& subject, const os::Path& reduce_to, Finding& finding) {
  const Options& options = subject.options;
  const Stopwatch watch;
  reduce::Bench bench(subject.candidate, subject.context.cpu, options, subject.verdict.tolerance);
  // Whoever asks for a bug report will wait for it.
  bench.allow(reduce_to.empty() ? std::min(options.run_limit, options.compile_limit)
                                : options.compile_limit);
  const reduce::Reduction reduction = reduce::reduce(show_again(subject, bench), bench);
  if (!reduction.node.empty()) finding.summary += ", which starts at " + reduction.node;
  for (const std::string& note : reduction.notes) finding.evidence.push_back(printable(note));
  finding.evidence.push_back(fmt::format("the search ran {} parts of the model in {:.1f} s",
                                         bench.provider_runs(), watch.ms() / 1000));
  if (reduce_to.empty()) {
    finding.remedy += "; --reduce DIR writes a small model for a bug report";
    return;
  }
  bench.allow(options.compile_limit + options.run_limit);
  const std::string version = host::runtime_of(subject.context.machine, subject.candidate).version;
  const os::Path folder = write_bug_report(reduction, version, bench, reduce_to);
  std::size_t nodes = 0;
  for (const auto& [op, count] : reduction.smallest.shown_by.model.info().operators) nodes += count;
  finding.evidence.push_back(fmt::format("{} has a model of {} node{} that shows it",
                                         folder.string(), nodes, nodes == 1 ? "" : "s"));
  finding.remedy += "; attach that folder to a bug report for ONNX Runtime";
}

}  // namespace

void check_answers(const Subject& subject, const os::Path& reduce_to, Findings& findings) {
  if (subject.verdict.outcome != Outcome::wrong_answer) return;
  Finding finding{.severity = subject.failure,
                  .code = "wrong-answer",
                  .provider = subject.token(),
                  .summary = subject.token() + " gives a wrong answer",
                  .evidence = {printable(subject.verdict.reason)},
                  .remedy = subject.verdict.remedy};
  offer_safer_form(subject, finding);
  Finding obstacle{.severity = reduce_to.empty() ? Severity::info : Severity::warning,
                   .code = "not-reduced",
                   .provider = subject.token(),
                   .summary = "the wrong answer was not reduced to a small model"};
  try {
    locate(subject, reduce_to, finding);
  } catch (const Error& error) {
    obstacle.evidence = {printable(fmt::format("{}: {}", error.message(), error.cause()))};
    obstacle.remedy = error.remedy();
  } catch (const reduce::OutOfTime& late) {
    obstacle.evidence = {late.what()};
    obstacle.remedy = "add --reduce DIR, and raise --compile-limit";
  }
  findings.push_back(std::move(finding));
  if (!obstacle.evidence.empty()) findings.push_back(std::move(obstacle));
}

}  // namespace ortwise::doctor_checks::with_model
