#include <fmt/core.h>

#include "base/tensors.hpp"
#include "base/text.hpp"
#include "doctor/model/checks.hpp"
#include "model/inputs.hpp"

namespace ortwise::doctor_checks::with_model {
namespace {

// What fixing the shapes mended; empty if nothing.
std::string gain(const Subject& subject, const trial::Verdict& fixed) {
  if (fixed.outcome != Outcome::used) return {};
  if (!subject.works()) {
    const bool verified = fixed.verification.status == Verification::Status::verified;
    if (subject.verdict.outcome == Outcome::wrong_answer && !verified) return {};
    return fmt::format("it passes, where the outcome was {}", to_string(subject.verdict.outcome));
  }
  if (is_fragmented(subject.verdict.placement) && !is_fragmented(fixed.placement)) {
    return placement_text(fixed.placement);
  }
  if (subject.is_slower() && fixed.speed && fixed.speed->slowdown < 1) {
    return fmt::format("it takes {:.2f} times the CPU's time", fixed.speed->slowdown);
  }
  return {};
}

bool passes_on(const Subject& subject, const trial::Sample& sample, const trial::Verdict& terms) {
  const Model& model = subject.reference.model();
  try {
    trial::RemoteEngine engine(subject.options, 0);
    engine.open(model, subject.candidate, /*use_cache=*/false);
    const auto comparison =
        trial::compare(model.info(), sample.outputs, engine.run(sample.inputs).outputs);
    return !trial::objection(model.info(), comparison, terms.tolerance, terms.floors);
  } catch (const std::runtime_error&) {
    return false;
  }
}

}  // namespace

// Which providers mind dynamic shapes depends on their version and device, so it is tried out.
void check_shapes(const Subject& subject, Findings& findings) {
  const Model& model = subject.context.model;
  const bool is_well =
      subject.works() && !subject.is_slower() && !is_fragmented(subject.verdict.placement);
  if (is_well || model.info().static_shapes || subject.verdict.outcome == Outcome::timed_out) {
    return;
  }
  const auto& samples = subject.reference.samples();
  if (samples.empty()) return;
  const Inputs& inputs = samples.front().inputs;
  Candidate candidate = subject.candidate;
  std::vector<std::string> declared;
  for (const Input& input : inputs) {
    if (input.value.kind() != ValueKind::tensor) continue;
    candidate.shapes[input.name] = input.value.tensor().shape();
    declared.push_back(
        printable(input.name + ' ' + model::signature_text(model::input_named(model, input.name))));
  }
  trial::Trial trial(model, candidate, subject.reference, subject.options);
  trial::Verdict fixed = trial.judge();
  if (fixed.outcome == Outcome::used && subject.is_slower()) trial.measure(fixed);
  const std::string mended = gain(subject, fixed);
  if (mended.empty()) return;
  // The fixed form saw only inputs of these shapes, which proves nothing unless they show the
  // fault.
  if (!subject.works() && subject.verdict.outcome != Outcome::no_nodes &&
      passes_on(subject, samples.front(), fixed)) {
    return;
  }
  findings.push_back(
      {.severity = subject.hindrance,
       .code = "dynamic-shapes",
       .provider = subject.token(),
       .summary = fmt::format("dynamic shapes hold {} back", subject.token()),
       .evidence = {"the inputs are " + join(declared),
                    fmt::format("fixed at {}: {}", printable(shapes_text(inputs)), mended)},
       .remedy = "run 'ortwise tune' with your --input or --shape, which builds it for those "
                 "shapes; or fix "
                 "them in the file with 'python -m onnxruntime.tools.make_dynamic_shape_fixed'"});
}

}  // namespace ortwise::doctor_checks::with_model
