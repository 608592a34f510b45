#include "tune/worker_lab.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/log.hpp"
#include "base/tensors.hpp"
#include "engine/configuration.hpp"
#include "hardware/cpu.hpp"
#include "model/model.hpp"
#include "plans/plan.hpp"

namespace ortwise::tuning {
namespace {

constexpr double round_ms = 25;
// A provider that does not compile and needs more than this to pass its trial cannot win.
constexpr double trial_share_of_budget = 0.2;
constexpr double least_trial_ms = 8000;

trial::Verdict out(Outcome outcome, std::string reason) {
  return {.outcome = outcome, .reason = std::move(reason)};
}

bool is_coarser(const ModelInfo& variant, const ModelInfo& model) {
  return variant.precision != model.precision && variant.precision != Precision::fp32;
}

}  // namespace

WorkerLab::WorkerLab(Model model, const Options& options, const TuneOptions& how,
                     const Space& space, const Workload& workload, trial::Reference& reference,
                     const Stopwatch& clock)
    : model_(std::move(model)),
      options_(options),
      uncached_(options),
      how_(how),
      space_(space),
      workload_(workload),
      reference_(reference),
      clock_(clock),
      memory_limit_(
          how.memory_limit.value_or(hardware::cpu_budget().memory_bytes.value_or(UINT64_MAX) / 2)) {
  uncached_.cache = false;
}

Id WorkerLab::add(const Candidate& candidate) {
  const auto known = std::ranges::find(arms_, candidate, &Arm::candidate);
  if (known != arms_.end()) return static_cast<Id>(known - arms_.begin());
  arms_.push_back({candidate});
  return arms_.size() - 1;
}

void WorkerLab::begin(double until_ms, std::stop_token stop, std::optional<std::size_t> load,
                      double start_speedup) {
  until_ms_ = until_ms;
  stop_ = std::move(stop);
  load_ = load;
  start_speedup_ = start_speedup;
}

bool WorkerLab::is_steady() const {
  return how_.objective == Objective::latency || how_.objective == Objective::throughput;
}

// Storing an optimised model for every loser would take longer than timing it.
const Options& WorkerLab::options_for(const Candidate& candidate) const {
  return is_steady() && engine::traits_of(candidate).cpu_only ? uncached_ : options_;
}

bool WorkerLab::has_time() {
  return clock_.ms() + reopening_ms_ < until_ms_ && !stop_.stop_requested();
}

std::uint64_t WorkerLab::memory_in_use() const {
  std::uint64_t total = 0;
  for (const Arm& arm : arms_) total += arm.trial ? arm.trial->engine().resident_bytes() : 0;
  return total;
}

std::uint64_t WorkerLab::free_memory() const {
  return memory_limit_ - std::min(memory_limit_ - 1, memory_in_use());
}

bool WorkerLab::has_room() { return memory_in_use() + largest_worker_ <= memory_limit_; }

void WorkerLab::release(Id id) {
  Arm& arm = arms_[id];
  if (arm.trial && arm.verdict) arm.trial->finish(*arm.verdict);
  arm.trial.reset();
}

void WorkerLab::release_all() {
  for (Id id = 0; id < arms_.size(); ++id) release(id);
}

bool WorkerLab::guarded(Arm& arm, const std::function<void()>& work) {
  const std::optional<trial::Verdict> before = arm.verdict;
  try {
    work();
  } catch (const Error& error) {
    arm.verdict = trial::verdict_on(error, arm.candidate);
  } catch (const worker::Lost& lost) {
    arm.verdict = trial::verdict_on(lost);
  }
  if (arm.in_running()) return true;
  arm.trial.reset();
  // Being cut short does not undo a trial that it has passed.
  if (before && arm.verdict->outcome == Outcome::timed_out && !has_time()) arm.verdict = before;
  return false;
}

bool WorkerLab::enter(Id id) {
  Arm& arm = arms_[id];
  if (!arm.in_running()) return false;
  if (arm.trial) return true;
  if (!arm.verdict && !space_.admits(arm.candidate)) {
    arm.verdict = out(Outcome::unavailable, "it reduces precision, which needs a tolerance");
    return false;
  }
  const double budget_ms = how_.budget.count() * 1000;
  const std::string name = plans::describe(arm.candidate);
  if (how_.progress) how_.progress(std::min(1.0, clock_.ms() / budget_ms), name);
  log(LogLevel::info, "trying " + name);

  const bool is_new = !arm.verdict;
  const double entered_ms = clock_.ms();
  // One that has fitted before must be able to come back, as a leader or to be confirmed.
  const std::uint64_t room = is_new ? free_memory() : 0;
  const double trial_ends =
      is_new && !engine::traits_of(arm.candidate).compiles
          ? clock_.ms() + std::max(least_trial_ms, trial_share_of_budget * budget_ms)
          : std::numeric_limits<double>::infinity();
  const Options& options = options_for(arm.candidate);
  return guarded(arm, [&] {
    arm.trial = std::make_unique<trial::Trial>(model_, arm.candidate, reference_, options);
    trial::RemoteEngine& engine = arm.trial->engine();
    engine.limit([this, trial_ends] { return !has_time() || clock_.ms() > trial_ends; }, room);
    if (is_new) {
      judge(arm);
    } else {
      // As the trial left it: a random model is timed on its constant copy.
      const bool random = model::is_random(model_) && options.verify;
      engine.open(random ? reference_.model() : model_, arm.candidate, options.cache && !random);
    }
    if (!arm.in_running()) return;
    warm_up(arm);
    largest_worker_ = std::max(largest_worker_, engine.resident_bytes());
    engine.limit([this] { return !has_time(); }, room);
    if (is_new && !engine::traits_of(arm.candidate).compiles) {
      reopening_ms_ = std::max(reopening_ms_, std::min(clock_.ms() - entered_ms, budget_ms / 10));
    }
  });
}

void WorkerLab::judge(Arm& arm) {
  trial::Verdict& verdict = arm.verdict.emplace(arm.trial->judge());
  if (verdict.outcome == Outcome::timed_out) {
    verdict.reason = has_time() ? "its trial took more than its share of the budget"
                                : "the search ended during its trial";
  }
  reference_.rest();
  if (options_.verify)
    trial::apply_conviction(model_, arm.candidate, store::Cache(options_.cache), verdict);
  if (verdict.outcome != Outcome::used) return;
  const bool unchecked = verdict.verification.status != Verification::Status::verified;
  if (options_.verify && unchecked && !engine::traits_of(arm.candidate).is_reference) {
    verdict = out(Outcome::failed, "its answers cannot be checked: " + verdict.verification.note);
  } else if (!arm.candidate.variant.empty() && options_.tolerance <= trial::base_tolerance(false) &&
             is_coarser(Model::open(arm.candidate.variant).info(), model_.info())) {
    verdict.outcome = Outcome::unavailable;
    verdict.reason = "it reduces precision, which needs a tolerance";
  }
}

void WorkerLab::warm_up(Arm& arm) {
  trial::RemoteEngine& engine = arm.trial->engine();
  arm.first_sight_ms.assign(workload_.loads.size(), std::nullopt);
  arm.warming_ms.assign(workload_.loads.size(), 0);
  for (std::size_t i = 0; i < workload_.loads.size(); ++i) {
    if (!arm.candidate.shapes.empty() && arm.candidate.shapes != workload_.loads[i].shapes)
      continue;
    arm.warming_ms[i] = engine.run(workload_.loads[i].inputs).ms;
    const auto first = engine.first_sight_ms().find(shapes_text(workload_.loads[i].inputs));
    if (first != engine.first_sight_ms().end()) arm.first_sight_ms[i] = first->second;
  }
}

Reading WorkerLab::read_steady(Arm& arm, std::size_t load) {
  const bool crowd = how_.objective == Objective::throughput;
  const Load& given = workload_.loads[load];
  const auto time = [&] {
    return arm.trial->engine().time(given.inputs, crowd ? 3 * round_ms : round_ms,
                                    crowd ? how_.callers : 1);
  };
  double ms = time();
  // One stall of the machine can fill a round, and one bad round puts a candidate out.
  if (ms > 2 * arm.warming_ms[load]) ms = std::min(ms, time());
  // An engine with fixed shapes meets no new ones, and neither does its rival for that load.
  const double novelty = load_ || !arm.candidate.shapes.empty() ? 0 : workload_.novelty;
  const double first = arm.first_sight_ms[load].value_or(ms);
  return {ms + (novelty * std::max(0.0, first - ms)), ms};
}

Reading WorkerLab::read_cold(const Arm& arm, std::size_t load) {
  trial::RemoteEngine engine(options_, 0);
  engine.limit([this] { return !has_time(); }, 0);
  const Stopwatch watch;
  engine.open(model_, arm.candidate, options_.cache);
  const auto result = engine.run(workload_.loads[load].inputs);
  if (how_.objective == Objective::startup) return {watch.ms(), watch.ms()};
  // ONNX Runtime plans its memory from the first run, and takes it in the second.
  const auto second = engine.run(workload_.loads[load].inputs);
  return {static_cast<double>(second.peak_bytes), std::min(result.ms, second.ms)};
}

std::optional<Reading> WorkerLab::read(Id id, std::size_t load) {
  Arm& arm = arms_[id];
  Reading reading;
  const auto work = [&] { reading = is_steady() ? read_steady(arm, load) : read_cold(arm, load); };
  if (!arm.trial || !guarded(arm, work)) return std::nullopt;
  return reading;
}

std::optional<double> WorkerLab::measure(Id id) {
  Reading total;
  for (std::size_t i = 0; i < workload_.loads.size(); ++i) {
    if (load_ && *load_ != i) continue;
    const auto reading = read(id, i);
    if (!reading) return std::nullopt;
    const double weight = load_ ? 1 : workload_.loads[i].weight;
    total = {total.cost + (weight * reading->cost), total.ms + (weight * reading->ms)};
  }
  Arm& arm = arms_[id];
  if (load_.has_value() != arm.candidate.shapes.empty()) arm.ms.push_back(total.ms);
  return total.cost;
}

std::vector<Id> WorkerLab::neighbours(Id id) {
  std::vector<Id> ids;
  // The general engine has had its turn.
  if (load_ && arms_[id].candidate.shapes.empty()) return ids;
  for (const Candidate& other : space_.neighbours(arms_[id].candidate)) ids.push_back(add(other));
  // One with a score has lost already, if only in an earlier stage.
  std::erase_if(ids, [&](Id other) { return arms_[other].speedup.has_value(); });
  return ids;
}

void WorkerLab::scored(Id id, const Speedup& speedup) {
  if (load_ && arms_[id].candidate.shapes.empty()) return;
  arms_[id].speedup = {start_speedup_ * speedup.value, start_speedup_ * speedup.low,
                       start_speedup_ * speedup.high};
}

}  // namespace ortwise::tuning
