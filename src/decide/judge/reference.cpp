#include "decide/judge/reference.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "graph/copies.hpp"
#include "machine/hardware/cpu.hpp"
#include "model/model.hpp"
#include "support/base/log.hpp"

namespace ortwise::decide {
namespace {

// Half of the five seconds, since the unoptimised runs may need the other half.
constexpr double budget_ms = 2500;
constexpr std::size_t wanted_samples = 8;
// The first two that work are used. Never 1, which hides faults, nor 32, which strided networks
// shrink to nothing, so that healthy providers disagree.
constexpr std::array<std::int64_t, 3> usual_sizes{64, 96, 48};
constexpr std::array<std::int64_t, 2> larger_sizes{model::larger_dynamic_size, 576};

std::uint64_t memory_limit() { return hardware::cpu_budget().memory_bytes.value_or(0) / 4 * 3; }

}  // namespace

Reference::Reference(Model model, Candidate cpu, const Options& options)
    : model_(std::move(model)), candidate_(std::move(cpu)), options_(options) {}

Reference::~Reference() = default;

const Model& Reference::model() {
  if (!comparable_ && model::is_random(model_)) {
    comparable_ = graph::without_randomness(model_);
    if (!comparable_) {
      hopeless_ = true;
      problem_ = "it has random operators, which cannot be made constant in an .ort file";
    }
  }
  if (!comparable_) comparable_ = model_;
  return *comparable_;
}

engine::RemoteEngine& Reference::cpu() {
  if (!cpu_) {
    auto engine = std::make_unique<engine::RemoteEngine>(options_, memory_limit());
    engine->open(model(), candidate_, options_.cache && !model::is_random(model_));
    cpu_ = std::move(engine);
  }
  return *cpu_;
}

void Reference::rest() { cpu_.reset(); }

model::Recipe Reference::recipe(std::int64_t size, bool with_shapes) const {
  model::Recipe recipe{.dynamic_size = size, .dimensions = candidate_.settings.fixed_dimensions};
  if (with_shapes) recipe.shapes = options_.shapes;
  return recipe;
}

bool Reference::has_time(double share) const {
  return samples_.empty() || spent_ms_ + samples_.back().cpu_ms < share * budget_ms;
}

bool Reference::add(const Inputs& given, model::Recipe recipe) {
  if (hopeless_) return false;
  recipe.seed = samples_.size() + 1;
  try {
    model::Completed completed = model::complete_inputs(model_, given, recipe);
    auto [outputs, ms, peak_bytes] = cpu().run(completed.inputs);
    spent_ms_ += ms;
    samples_.push_back({.inputs = std::move(completed.inputs),
                        .outputs = std::move(outputs),
                        .cpu_ms = ms,
                        .real = !given.empty() && completed.generated.empty(),
                        .guessed_size = completed.guessed_shapes ? recipe.dynamic_size : 0});
    return true;
  } catch (const Error& error) {
    hopeless_ = error.code() != ErrorCode::bad_input && samples_.empty();
    problem_ = fmt::format("{}: {}", error.message(), error.cause());
  } catch (const worker::Lost& lost) {
    // A crash may be down to made-up values, such as a division by zero.
    hopeless_ = lost.why() != worker::Lost::Why::crashed && samples_.empty();
    if (hopeless_) stopped_ = lost.why();
    problem_ = fmt::format("the CPU could not run the model: {}", lost.what());
    rest();
  }
  log(LogLevel::debug, problem_);
  return false;
}

void Reference::collect() {
  static_cast<void>(model());
  for (const Inputs& given : options_.samples) {
    if (has_time(0.5)) add(given, recipe(usual_sizes[0], true));
  }
  const std::size_t from_caller = samples_.size();
  const auto wants_more = [&] {
    const std::size_t generated = samples_.size() - from_caller;
    return generated < wanted_samples && (generated == 0 || samples_.size() < 2 || has_time(1));
  };
  std::vector<model::Recipe> working;
  const auto try_out = [&](const model::Recipe& next) {
    if (working.size() < 2 && wants_more() && add({}, next)) working.push_back(next);
  };
  if (!options_.shapes.empty()) try_out(recipe(usual_sizes[0], true));
  for (const std::int64_t size : usual_sizes) try_out(recipe(size, false));
  if (working.empty()) {
    for (const std::int64_t size : larger_sizes) try_out(recipe(size, false));
  }
  if (working.empty() && from_caller > 0) {
    model::Recipe like_callers = recipe(usual_sizes[0], false);
    for (const Input& input : samples_[0].inputs) {
      if (input.value.kind() != ValueKind::tensor) continue;
      like_callers.shapes[input.name] = input.value.tensor().shape();
    }
    try_out(like_callers);
  }
  for (std::size_t turn = 0; !working.empty() && wants_more(); ++turn) {
    if (!add({}, working[turn % working.size()])) break;
  }
}

const std::deque<Sample>& Reference::samples() {
  if (!std::exchange(collected_, true)) collect();
  return samples_;
}

bool Reference::add_larger() {
  const auto is_large = [](const Sample& sample) { return sample.guessed_size >= larger_sizes[0]; };
  if (std::ranges::any_of(samples(), is_large)) return false;
  floors_.reset();
  return add({}, recipe(larger_sizes[0], false));
}

void Reference::add_with_shapes(const std::map<std::string, Shape>& shapes) {
  constexpr double quick_ms = 50;
  static_cast<void>(samples());
  floors_.reset();
  model::Recipe exact = recipe(usual_sizes[0], false);
  exact.shapes = shapes;
  for (int count = 0; count < 4 && add({}, exact); ++count) {
    if (samples_.back().cpu_ms > quick_ms) break;
  }
}

Noise Reference::noise(const Sample* sample) {
  if (!floors_) measure_noise();
  return {*floors_, sample != nullptr ? sample->noise : Distances(), !lacks_floors_};
}

void Reference::measure_noise() {
  floors_.emplace();
  Candidate unoptimised = candidate_;
  unoptimised.settings.optimization = Optimization::none;
  try {
    static_cast<void>(samples());
    engine::RemoteEngine engine(options_, memory_limit());
    engine.open(model(), unoptimised, /*use_cache=*/false);
    for (Sample& sample : samples_) {
      sample.noise =
          compare(model_.info(), sample.outputs, engine.run(sample.inputs).outputs).distances;
      raise_to(*floors_, sample.noise);
    }
  } catch (const std::runtime_error& error) {
    lacks_floors_ = true;
    log(LogLevel::info, fmt::format("the CPU's own noise is not known: {}", error.what()));
  }
}

std::vector<double> Reference::sizes_for(const Sample& sample) {
  if (sample.real) return {};
  if (!real_sizes_.empty()) return real_sizes_;
  for (const Sample& other : samples()) {
    if (!other.real) continue;
    const Distances own =
        compare(model_.info(), other.outputs, other.outputs, Rule::strict).distances;
    real_sizes_.resize(own.size(), std::numeric_limits<double>::infinity());
    for (std::size_t i = 0; i < own.size(); ++i) {
      real_sizes_[i] = std::min(real_sizes_[i], own[i].size);
    }
  }
  return real_sizes_;
}

std::optional<double> Reference::time(const Sample& sample, double ms) {
  try {
    return cpu().time(sample.inputs, ms);
  } catch (const std::runtime_error& error) {
    log(LogLevel::info, fmt::format("the CPU could not be timed: {}", error.what()));
    rest();
    return std::nullopt;
  }
}

std::optional<model::Completed> Reference::any_inputs() const {
  try {
    const Inputs given = options_.samples.empty() ? Inputs() : options_.samples.front();
    return model::complete_inputs(model_, given, recipe(usual_sizes[0], true));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace ortwise::decide
