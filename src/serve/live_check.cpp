#include "serve/live_check.hpp"

#include <fmt/core.h>

#include "graph/copies.hpp"
#include "model/model.hpp"
#include "support/base/tensors.hpp"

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

void LiveCheck::check(decide::Selected& selected, const decide::Selector& selector,
                      const Inputs& inputs, const Outputs& answer, const Outputs& expected,
                      bool real) {
  const Model& model = selected.engine->model();
  const bool random = model::is_random(model);
  if (random && !steady_cpu_) {
    const Model steady = graph::without_randomness(model).value();
    const store::Cache none(false);
    steady_accelerator_ =
        std::make_shared<engine::Engine>(steady, selected.engine->candidate(), none);
    steady_cpu_ = std::make_shared<engine::Engine>(steady, selector.cpu(), none);
  }
  const decide::Rule rule = decide::rule_for(selected.candidate.recipe);
  decide::Comparison comparison =
      decide::compare(model.info(), in_main_memory(random ? steady_cpu_->run(inputs) : expected),
                      in_main_memory(random ? steady_accelerator_->run(inputs) : answer), rule);

  decide::Verdict& verdict = selected.verdict;
  auto why = decide::objection(model.info(), comparison, verdict.tolerance, verdict.floors);
  if (why && comparison.fault.empty() &&
      (rule == decide::Rule::usual || !selector.options().tolerance)) {
    // One input cannot set the floor, so the reference adds generated ones to it.
    Options options = selector.options();
    options.samples = {clone(inputs)};
    decide::Reference reference(model, selector.cpu(), options);
    const decide::Distances& floors = reference.floors();
    if (rule == decide::Rule::usual) {
      decide::raise_to(verdict.floors, floors);
    } else if (!reference.samples().empty() && reference.samples().front().real) {
      decide::discount_noise(comparison, reference.samples().front().noise);
    }
    why = decide::objection(model.info(), comparison, verdict.tolerance, verdict.floors);
    verdict.transient |= why && reference.lacks_floors();
  }
  if (why) {
    verdict.reject_answer(fmt::format("{}, on a call with {}", *why, shapes_text(inputs)));
    decide::convict(model, selected.candidate, selector.cache(), verdict);
  } else {
    verdict.credit(comparison, real ? Verification::Basis::real : Verification::Basis::generated);
  }
  decide::save_verdict(selector.cache(), selected.verdict_key, verdict);
  if (verdict.checks_left == 0) *this = {};
}

}  // namespace ortwise::session
