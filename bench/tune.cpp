// The tuner's search of providers and settings, with the model left as it is, beside plain ONNX
// Runtime and the best of an exhaustive sweep.
// Usage: bench_tune DEPS [--tolerance E] [CASE... | identical]

#include <ortwise/tune.hpp>

#include <cstdio>

#include <fmt/core.h>

#include "decide/choice/context.hpp"
#include "decide/judge/judge.hpp"
#include "decide/plans/plan.hpp"
#include "decide/tune/space.hpp"
#include "engine/engine.hpp"
#include "support.hpp"
#include "support/base/statistics.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::bench {
namespace {

constexpr std::size_t finalists = 5;

// Every combination of the settings that the tuner changes one at a time.
std::vector<Candidate> whole_space(const decide::Context& context, const Case& item, bool reduced) {
  const TuneOptions how;
  const tuning::Space space(context.machine, context.request, how, {reduced});
  std::vector<Candidate> all = space.families();
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (Candidate& next : space.neighbours(all[i])) {
      // Each config entry would double the sweep.
      if (!next.settings.entries.empty()) continue;
      // One thread has no pool to spin.
      if (next.settings.intra_op_threads == 1) next.settings.spinning.reset();
      if (std::ranges::count(all, next) == 0) all.push_back(std::move(next));
    }
  }
  for (std::size_t i = all.size(); i-- > 0;) {
    Candidate fixed = all[i];
    for (const Input& input : item.samples[0])
      fixed.shapes[input.name] = input.value.tensor().shape();
    all.push_back(std::move(fixed));
  }
  return all;
}

Side engine_side(const Model& model, const Candidate& candidate, const Inputs& inputs) {
  const auto engine = std::make_shared<engine::Engine>(model, candidate, store::Cache());
  engine->run(inputs);
  return latency_of([engine, &inputs] { engine->run(inputs); });
}

// Times every candidate against the untuned one, then lets the fastest right ones run a final.
Candidate sweep(const Model& model, const Case& item, Options options, std::size_t& count) {
  options.tolerance = options.tolerance.value_or(decide::usual_tolerance);
  options.cache = false;
  const decide::Context context(model, options, runtime::Extent::everything);
  const Inputs& inputs = item.samples[0];
  const Side anchor = engine_side(model, context.cpu, inputs);
  std::multimap<double, Candidate> by_cost;
  const auto all = whole_space(context, item, *options.tolerance > decide::usual_tolerance);
  count = all.size();
  for (const Candidate& candidate : all) {
    try {
      const Side side = engine_side(model, candidate, inputs);
      Rounds figures;
      interleave({anchor, side}, 1, figures);
      if (paired_ratio(figures[1], figures[0]) < 1.15) interleave({anchor, side}, 2, figures);
      by_cost.emplace(paired_ratio(figures[1], figures[0]), candidate);
    } catch (const Error&) {
      continue;
    }
  }
  decide::Reference reference(model, context.cpu, *context.cpu_judge, options);
  std::vector<Candidate> best{context.cpu};
  std::vector<Side> sides{anchor};
  for (const auto& [cost, candidate] : by_cost) {
    if (best.size() > finalists) break;
    if (decide::judge(candidate, reference, options, {.afresh = true}).outcome != Outcome::used)
      continue;
    best.push_back(candidate);
    sides.push_back(engine_side(model, candidate, inputs));
  }
  reference.rest();
  Rounds figures;
  interleave(sides, 12, figures);
  const auto cost = [&](const std::vector<double>& side) { return paired_ratio(side, figures[0]); };
  return best[static_cast<std::size_t>(std::ranges::min_element(figures, {}, cost) -
                                       figures.begin())];
}

// The worst error against plain ONNX Runtime, on the tuned shape and on another.
double worst_error(const Case& item, const Session& session) {
  Plain plain(item.model);
  std::vector<Inputs> all = item.samples;
  all.push_back(item.other);
  double worst = 0;
  for (const Inputs& inputs : all) {
    plain.feed(inputs);
    const auto comparison = decide::compare(session.model(), plain.answer(),
                                            *TensorAccess::values(session.run(inputs)));
    worst = std::max(worst, comparison.fault.empty() ? comparison.worst() : 1);
  }
  return worst;
}

struct Figures {
  std::vector<double> speedups;
  std::vector<double> sweep_speedups;
  std::vector<double> distances;
};

void measure(const Setup& setup, const Case& item, std::optional<double> tolerance, Figures& all) {
  setup.clear_cache();
  const Model model = Model::open(item.model);
  Options options{.samples = item.samples, .tolerance = tolerance};
  options.recipe.emplace();
  const TuneResult tuned = tune(model, options);
  std::size_t swept = 0;
  const Candidate best = sweep(model, item, options, swept);

  const Inputs& inputs = item.samples[0];
  const double error = worst_error(item, Session::open(model));
  Rounds figures;
  for (int generation = 0; generation < 4; ++generation) {
    Plain plain(item.model);
    Plain control(item.model);
    const Session session = Session::open(model);
    for (Plain* side : {&plain, &control}) {
      side->feed(inputs);
      side->run();
    }
    session.run(inputs);
    if (session.report().source != Source::plan) throw std::runtime_error("the plan is not used");
    std::vector sides{latency_of([&] { plain.run(); }), latency_of([&] { control.run(); }),
                      latency_of([&] { session.run(inputs); }), engine_side(model, best, inputs)};
    if (exists(item.olive_choice)) {
      sides.push_back(
          engine_side(model, decide::Context(model, {.config = item.olive_choice}).cpu, inputs));
    }
    interleave(sides, 8, figures);
  }
  all.speedups.push_back(paired_ratio(figures[0], figures[2]));
  all.sweep_speedups.push_back(paired_ratio(figures[0], figures[3]));
  all.distances.push_back(paired_ratio(figures[2], figures[3]));
  fmt::print("{:<14}{:>9.4g}{:>7.2f}{:>8.2f}{:>7.2f}{:>7.2f}{:>9.3f}{:>9.1e}{:>5.0f} s\n",
             item.name, median(figures[0]), paired_ratio(figures[0], figures[1]),
             tuned.speedup.value, all.speedups.back(), all.sweep_speedups.back(),
             all.distances.back(), error, tuned.seconds);
  if (exists(item.olive_choice)) {
    fmt::print("    Olive's choice: {:.2f}\n", paired_ratio(figures[0], figures[4]));
  }
  fmt::print("    plan, of {}: {}\n    sweep, of {}: {} on {}\n", tuned.candidates.size(),
             tuned.best.description, swept, plans::describe(best),
             runtime::Runtime::load(best.runtime).version());
  static_cast<void>(std::fflush(stdout));
}

// With every setting held, the only rivals are copies of the model, so any gain is false.
void identical(const Setup& setup) {
  constexpr int tunings = 20;
  const Case& item = setup["ocr-cls"];
  Options options{.session = {.intra_op_threads = 2,
                              .optimization = Optimization::all,
                              .spinning = Spinning::during_run,
                              .memory_pattern = true},
                  .runtime = {.path = load_runtime().path}};
  options.recipe.emplace();
  TuneOptions how;
  for (int i = 0; i < 4; ++i) {
    how.variants.push_back(setup.scratch / fmt::format("copy{}.onnx", i));
    copy_file(item.model, how.variants.back());
  }
  int claims = 0;
  for (int i = 0; i < tunings; ++i) {
    claims += tune(Model::open(item.model), options, how).speedup.value > 1 ? 1 : 0;
  }
  fmt::print("gain claimed among five identical candidates: {} times in {}\n", claims, tunings);
}

}  // namespace
}  // namespace ortwise::bench

int main(int argc, char** argv) {
  using namespace ortwise::bench;
  std::vector<std::string> words(argv + 1, argv + argc);
  const Setup setup(words.at(0), {"cpu", "openvino"});
  std::optional<double> tolerance;
  if (words.size() > 2 && words[1] == "--tolerance") {
    tolerance = std::stod(words[2]);
    words.erase(words.begin() + 1, words.begin() + 3);
  }
  const auto wanted = [&](const std::string& name) {
    return words.size() == 1 || std::ranges::count(words, name) > 0;
  };
  fmt::print("{:<14}{:>9}{:>7}{:>8}{:>7}{:>7}{:>9}{:>9}{:>7}\n", "", "plain ms", "A/A", "claimed",
             "plan", "sweep", "distance", "error", "took");
  Figures all;
  for (const Case& item : setup.cases) {
    if (wanted(item.name)) measure(setup, item, tolerance, all);
  }
  if (!all.speedups.empty()) {
    fmt::print("{:<38}{:>7.2f}{:>7.2f}{:>9.3f}\n", "geometric mean", geometric_mean(all.speedups),
               geometric_mean(all.sweep_speedups), geometric_mean(all.distances));
  }
  if (wanted("identical")) identical(setup);
}
