#include "decide/tune/output_gauge.hpp"

#include <algorithm>

#include "decide/judge/compare.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::tuning {
namespace {

constexpr double fewest_steps = 8;
constexpr double most_steps = 200;
// A sequence may take this share of the survey's time.
constexpr double sequence_share = 0.01;
constexpr std::size_t most_sequences = 10;
// The worst element differs far more from input to input than the whole does.
constexpr double element_margin = 3;

bool is_alike(const Value& a, const Value& b) {
  return a.kind() == ValueKind::tensor && b.kind() == ValueKind::tensor &&
         is_floating(a.tensor().dtype()) && a.tensor().dtype() == b.tensor().dtype() &&
         a.tensor().shape() == b.tensor().shape();
}

}  // namespace

std::vector<Feedback> find_feedback(const ModelInfo& model, const Inputs& inputs,
                                    const std::vector<Value>& outputs) {
  // State comes last, and in the same order on both sides.
  std::vector<Feedback> found;
  std::size_t unpaired = model.outputs.size();
  for (std::size_t i = model.inputs.size(); i-- > 1;) {
    const auto input = std::ranges::find(inputs, model.inputs[i].name, &Input::name);
    for (std::size_t j = unpaired; input != inputs.end() && j-- > 0;) {
      if (model.outputs.size() < 2 || !is_alike(input->value, outputs[j])) continue;
      found.push_back({unpaired = j, input->name});
      break;
    }
  }
  return found;
}

OutputGauge::OutputGauge(const ModelInfo& model, LayerProbe& probe, const SurveyRequest& request,
                         const Stopwatch& clock)
    : probe_(probe), request_(request), clock_(clock), outputs_(std::ssize(model.outputs)) {
  const Stopwatch call;
  feedback_ = find_feedback(model, request.samples[0], probe.run_unchanged(request.samples[0]));
  if (feedback_.empty()) return;
  steps_ = static_cast<std::size_t>(
      std::clamp(sequence_share * request.ms / call.ms(), fewest_steps, most_steps));
}

OutputGauge::Answers OutputGauge::answers(std::size_t sample, const Forms* forms) {
  const std::vector<Inputs>& samples = request_.samples;
  Answers steps;
  for (std::size_t next = sample; steps.size() < steps_; next = (next + 1) % samples.size()) {
    Inputs inputs = samples[next];
    if (shapes_text(inputs) != shapes_text(samples[sample])) continue;
    for (const Feedback& state : feedback_) {
      const auto input = std::ranges::find(inputs, state.input, &Input::name);
      if (!steps.empty() && input != inputs.end() &&
          is_alike(input->value, steps.back()[state.output])) {
        input->value = steps.back()[state.output];
      }
    }
    steps.push_back(forms != nullptr ? probe_.run(inputs, *forms) : probe_.run_unchanged(inputs));
  }
  return steps;
}

OutputGauge::Errors OutputGauge::distance(std::size_t sample, const Answers& want,
                                          const Answers& got) const {
  Errors worst;
  for (std::size_t step = 0; step < want.size(); ++step) {
    auto shown = decide::compare(probe_.info(), want[step], got[step]);
    decide::judge_at_sizes(shown, request_.sizes[sample]);
    for (decide::Distance& output : shown.distances) {
      if (request_.sizes[sample].empty()) output.element *= element_margin;
    }
    const decide::Comparison hidden{
        .distances = {shown.distances.begin() + outputs_, shown.distances.end()}};
    shown.distances.resize(static_cast<std::size_t>(outputs_));
    worst = {std::max(worst.shown, decide::least_tolerance_passed(shown)),
             std::max(worst.hidden, decide::least_tolerance_passed(hidden))};
  }
  return worst;
}

double OutputGauge::share_of_allowance(const Forms& forms) {
  double most = 0;
  const std::size_t count = request_.samples.size();
  for (std::size_t i = 0; i < (feedback_.empty() ? count : std::min(count, most_sequences)); ++i) {
    if (wanted_.size() == i) wanted_.push_back(answers(i, nullptr));
    const auto [shown, hidden] = distance(i, wanted_[i], answers(i, &forms));
    const bool stands_for_calls = request_.sizes[i].empty();
    const double share = std::max(shown, stands_for_calls ? hidden : 0) / request_.allowances[i];
    if (share <= most) continue;
    most = share;
    worst_ = i;
  }
  return most;
}

double OutputGauge::error(const Forms& forms, const Forms& exact) {
  if (!basis_) basis_.emplace(worst_, answers(worst_, &exact));
  const auto [shown, hidden] =
      distance(basis_->first, basis_->second, answers(basis_->first, &forms));
  // A softmax's error comes from a few near ties, so it would rank the layers by luck.
  return hidden > 0 ? hidden : shown;
}

}  // namespace ortwise::tuning
