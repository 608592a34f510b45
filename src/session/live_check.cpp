#include "session/live_check.hpp"

#include <fmt/core.h>

#include "base/tensors.hpp"
#include "graph/copies.hpp"
#include "model/model.hpp"

namespace ortwise::session {
namespace {

std::vector<Value> in_main_memory(const Outputs& outputs) {
  std::vector<Value> values = *TensorAccess::values(outputs);
  for (Value& value : values) {
    if (value.kind() == ValueKind::tensor && value.tensor().on_device()) value = clone(value);
  }
  return values;
}

}  // namespace

void LiveCheck::check(Selected& selected, const Selector& selector, const Inputs& inputs,
                      const Outputs& answer, const Outputs& expected, bool real) {
  const Model& model = selected.engine->model();
  const bool random = model::is_random(model);
  if (random && !steady_cpu_) {
    const Model steady = graph::without_randomness(model).value();
    const store::Cache none(false);
    steady_accelerator_ =
        std::make_shared<engine::Engine>(steady, selected.engine->candidate(), none);
    steady_cpu_ = std::make_shared<engine::Engine>(steady, selector.cpu(), none);
  }
  const trial::Rule rule = trial::rule_for(selected.candidate.recipe);
  trial::Comparison comparison =
      trial::compare(model.info(), in_main_memory(random ? steady_cpu_->run(inputs) : expected),
                     in_main_memory(random ? steady_accelerator_->run(inputs) : answer), rule);

  trial::Verdict& verdict = selected.verdict;
  auto why = trial::objection(model.info(), comparison, verdict.tolerance, verdict.floors);
  if (why && comparison.fault.empty() &&
      (rule == trial::Rule::usual || !selector.options().tolerance)) {
    // One input cannot set the floor, so the reference adds generated ones to it.
    Options options = selector.options();
    options.samples = {clone(inputs)};
    trial::Reference reference(model, selector.cpu(), options);
    const trial::Distances& floors = reference.floors();
    if (rule == trial::Rule::usual) {
      trial::raise_to(verdict.floors, floors);
    } else if (!reference.samples().empty() && reference.samples().front().real) {
      trial::discount_noise(comparison, reference.samples().front().noise);
    }
    why = trial::objection(model.info(), comparison, verdict.tolerance, verdict.floors);
    verdict.passing |= why && reference.lacks_floors();
  }
  if (why) {
    verdict.reject_answer(fmt::format("{}, on a call with {}", *why, shapes_text(inputs)));
    trial::convict(model, selected.candidate, selector.cache(), verdict);
  } else {
    verdict.credit(comparison, real ? Verification::Basis::real : Verification::Basis::generated);
  }
  trial::save_verdict(selector.cache(), selected.verdict_key, verdict);
  if (verdict.checks_left == 0) *this = {};
}

}  // namespace ortwise::session
