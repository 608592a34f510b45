#include "decide/tune/doubts.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "engine/configuration.hpp"
#include "support/base/text.hpp"

namespace ortwise::tuning {
namespace {

// A race makes nobody its leader on fewer.
constexpr std::size_t rounds_to_lead = 3;

bool is_untimed(const RacedCandidate& raced) {
  if (raced.speedup) return false;
  return raced.in_running() || (raced.verdict->outcome == Outcome::timed_out && !raced.is_too_slow);
}

bool may_come_back(const decide::Verdict& verdict) {
  return verdict.transient && verdict.outcome != Outcome::timed_out &&
         (verdict.outcome != Outcome::failed || decide::is_shortage(verdict.reason));
}

}  // namespace

void add_doubts(Doubts& doubts, const std::deque<RacedCandidate>& candidates,
                const std::vector<Id>& rivals, const Proposal& proposal, double winner) {
  for (const Id id : rivals) {
    const RacedCandidate& raced = candidates[id];
    const std::string& name = raced.candidate.providers.front().name;
    const bool led_too_briefly = raced.in_running() && raced.speedup &&
                                 raced.ms.size() < rounds_to_lead &&
                                 raced.speedup->value > 1.02 * winner;
    if (is_untimed(raced) || led_too_briefly) {
      add_once(doubts.unmeasured, raced.candidate.recipe.empty() ? name : "a recipe");
    }
    if (raced.in_running() || !may_come_back(*raced.verdict)) continue;
    // A wheel offers providers whose libraries most people never install.
    const bool is_expected = std::ranges::any_of(proposal.chain, [&](const Choice& choice) {
      return choice.candidate.providers.front().name == name;
    });
    if (raced.verdict->outcome != Outcome::unavailable || is_expected ||
        decide::is_shortage(raced.verdict->reason)) {
      add_once(doubts.absent, fmt::format("{} ({})", name, raced.verdict->reason));
    }
  }
}

void tell_of_doubts(TuneResult& result, const Doubts& doubts,
                    std::chrono::duration<double> needed_budget) {
  result.conclusive = !doubts.any();
  if (!doubts.unmeasured.empty()) {
    result.needed_budget = std::chrono::ceil<std::chrono::seconds>(needed_budget);
    result.notes.push_back(
        fmt::format("there was no time to measure {}; tune again with --budget {:.0f}",
                    join(doubts.unmeasured), result.needed_budget->count()));
  }
  for (const std::string& absent : doubts.absent) {
    result.notes.push_back(
        fmt::format("{} is out for a reason that may pass; tune again once it has", absent));
  }
}

void record_comparisons(plans::Plan& plan, const std::deque<RacedCandidate>& candidates,
                        const host::Machine& machine) {
  plan.compared_providers.emplace();
  plan.compared_runtimes.emplace();
  for (const RacedCandidate& raced : candidates) {
    if (is_untimed(raced) || (!raced.in_running() && may_come_back(*raced.verdict))) continue;
    const engine::Traits traits = engine::traits_of(raced.candidate);
    if (traits.cpu_only) {
      add_once(*plan.compared_runtimes, host::runtime_of(machine, raced.candidate).version);
    } else if (!traits.is_on_cpu && !decide::expires(raced.verdict.value())) {
      add_once(*plan.compared_providers, raced.candidate.providers.front().name);
    }
  }
}

}  // namespace ortwise::tuning
