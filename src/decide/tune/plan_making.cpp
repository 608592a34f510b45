#include "decide/tune/plan_making.hpp"

#include <ctime>

#include <fmt/chrono.h>
#include <fmt/core.h>

#include "decide/plans/files.hpp"
#include "model/model.hpp"
#include "support/base/fork.hpp"

namespace ortwise::tuning {
namespace {

std::string time_now_text() {
  // Even gmtime takes the time zone's lock.
  const ForkFence fence;
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)));
}

}  // namespace

plans::Plan make_plan(const decide::Context& context, const Findings& findings,
                      const Lineup& lineup, double speedup) {
  const auto entry = [&](Id id) {
    const RacedCandidate& raced = findings.candidates[id];
    return plans::make_entry(raced.candidate, raced.verdict.value(), context.machine,
                             context.cache);
  };
  plans::Plan plan{.model_fingerprint = model::fingerprint(context.model, context.cache),
                   .model_path = context.model.impl().file.string(),
                   .host = host::kind_of(context.machine.host),
                   .custom_ops_hash = host::Identity(context.cpu, context.cache).custom_ops(),
                   .objective = std::string(to_string(findings.objective)),
                   .speedup = speedup,
                   .tuned_at = time_now_text(),
                   .general = entry(lineup.general),
                   .is_conclusive = !findings.doubts.any()};
  for (const auto& hot : lineup.hot) {
    if (hot) plan.hot.push_back(entry(*hot));
  }
  if (!findings.workload.guessed_shapes) plan.shapes = findings.workload.loads[0].shapes;
  record_comparisons(plan, findings.candidates, context.machine);
  // Whoever names the providers has decided against the others.
  if (context.request.named && plan.is_conclusive) plan.compared_providers.reset();
  model::expect_unchanged(context.model);
  return plan;
}

void keep_the_surer(const plans::Plan& plan, const decide::Context& context, const Doubts& doubts,
                    TuneResult& result) {
  auto earlier = plans::saved_here(context.model, context.machine.host, context.cache);
  // A plan for another kind of machine may be serving here, and a new one would outrank it.
  if (!earlier) earlier = plans::find_plan(context.model, context.machine, {}, context.cache).plan;
  const bool is_as_sure = earlier && !earlier->is_conclusive && doubts.unmeasured.empty();
  result.stored =
      plan.is_conclusive || !earlier || earlier->says_nothing() || (is_as_sure && plan.speedup > 1);
  if (result.stored) plans::save(plan);
  result.plan_id = (result.stored ? plan : earlier.value()).id();
}

}  // namespace ortwise::tuning
