#include "decide/tune/workload.hpp"

#include <algorithm>

#include <ortwise/error.hpp>

#include "decide/plans/plan.hpp"
#include "model/inputs.hpp"

namespace ortwise::tuning {
namespace {

// More would leave too few rounds within the budget.
constexpr std::size_t most_loads = 6;
constexpr std::size_t most_slow_loads = 3;
constexpr double slow_call_ms = 80;
constexpr int steps_per_prompt = 32;
constexpr double hot_share = 0.1;
// Shapes that vary at all will go on varying.
constexpr double least_novelty = 0.05;

struct Group {
  Load load;
  double count = 0;
  bool named = false;
  bool guessed = false;
};

void add(std::vector<Group>& groups, model::Completed completed, bool named) {
  std::map<std::string, Shape> shapes;
  bool all_tensors = true;
  for (const Input& input : completed.inputs) {
    all_tensors = all_tensors && input.value.kind() == ValueKind::tensor;
    if (all_tensors) shapes[input.name] = input.value.tensor().shape();
  }
  auto group = std::ranges::find(groups, shapes, [](const Group& g) { return g.load.shapes; });
  if (group == groups.end()) {
    groups.push_back({.load = {std::move(completed.inputs), std::move(shapes)},
                      .guessed = completed.guessed_shapes || !all_tensors});
    group = groups.end() - 1;
  }
  group->count += 1;
  group->named |= named;
}

// Keeps the hot ones, and an even spread of the rest to stand for them all.
void thin_out(std::vector<Load>& loads, std::size_t most) {
  const auto cold = std::ranges::stable_partition(loads, &Load::hot);
  const std::size_t hot = loads.size() - cold.size();
  const std::size_t room = std::max(most, hot + 1) - hot;
  if (cold.size() <= room) return;
  std::ranges::sort(cold, {}, &Load::shapes);
  std::vector<Load> kept(loads.begin(), cold.begin());
  for (std::size_t part = 0; part < room; ++part) {
    const std::span members(
        cold.begin() + static_cast<std::ptrdiff_t>(part * cold.size() / room),
        cold.begin() + static_cast<std::ptrdiff_t>((part + 1) * cold.size() / room));
    Load& middle = kept.emplace_back(members[members.size() / 2]);
    middle.weight = 0;
    for (const Load& member : members) middle.weight += member.weight;
  }
  loads = std::move(kept);
}

std::vector<Group> gather(const Model& model, const Options& options, const TuneOptions& how,
                          const SessionSettings& settings, decide::Reference& reference) {
  std::vector<Group> groups;
  model::Recipe recipe{.shapes = options.shapes, .dimensions = settings.fixed_dimensions};
  for (const Inputs& sample : options.samples) {
    add(groups, model::complete_inputs(model, sample, recipe), false);
  }
  auto named = how.shapes;
  if (options.samples.empty() && !options.shapes.empty()) named.push_back(options.shapes);
  for (const auto& shapes : named) {
    recipe.shapes = shapes;
    model::Completed completed = model::complete_inputs(model, {}, recipe);
    // The caller has spoken, and `run` completes these shapes in the same way.
    completed.guessed_shapes = false;
    add(groups, std::move(completed), true);
  }
  if (!groups.empty()) return groups;
  if (reference.samples().empty()) {
    throw Error(ErrorCode::bad_input, "cannot make up inputs to tune with", reference.problem(),
                "give real inputs, or their shapes");
  }
  const auto& samples = reference.samples();
  const auto take = [&](const decide::Sample& sample) {
    add(groups, {.inputs = sample.inputs, .guessed_shapes = sample.guessed_size > 0}, false);
  };
  take(samples.front());
  // After its prompt comes its step, of which a decoder takes many.
  if (model::has_cache(model) && samples.size() > 1) {
    for (int step = 0; step < steps_per_prompt; ++step) take(samples[1]);
  }
  return groups;
}

}  // namespace

Workload make_workload(const Model& model, const Options& options, const TuneOptions& how,
                       const SessionSettings& settings, decide::Reference& reference) {
  std::vector<Group> groups = gather(model, options, how, settings, reference);
  std::ranges::stable_sort(groups, std::greater(), &Group::count);
  double calls = 0;
  double seen_once = 0;
  for (const Group& group : groups) {
    calls += group.count;
    seen_once += group.count == 1 && !group.named ? 1 : 0;
  }
  // Good and Turing: the chance of a new kind is the share of kinds that were seen once.
  Workload workload{.novelty = groups.size() > 1 ? std::max(least_novelty, seen_once / calls) : 0};
  const bool steady = how.objective == Objective::latency || how.objective == Objective::throughput;
  std::size_t room = steady && !model.info().static_shapes ? plans::max_hot_shapes : 0;
  for (Group& group : groups) {
    Load& load = workload.loads.emplace_back(std::move(group.load));
    load.weight = group.count / calls;
    const bool recurs =
        group.named || groups.size() == 1 || (group.count > 1 && load.weight >= hot_share);
    load.hot = recurs && !group.guessed && room > 0;
    room -= load.hot ? 1 : 0;
    workload.guessed_shapes |= group.guessed;
    if (options.verify && (load.hot || group.named)) reference.add_with_shapes(load.shapes);
  }
  const auto is_slow = [](const decide::Sample& sample) { return sample.cpu_ms > slow_call_ms; };
  const bool has_slow = options.verify && std::ranges::any_of(reference.samples(), is_slow);
  thin_out(workload.loads, has_slow ? most_slow_loads : most_loads);
  return workload;
}

}  // namespace ortwise::tuning
