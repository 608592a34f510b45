#include "decide/judge/reference.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "graph/copies.hpp"
#include "model/model.hpp"
#include "support/base/log.hpp"

namespace ortwise::decide {
namespace {

constexpr double budget_ms = 2500;
constexpr std::size_t wanted_samples = 8;
// The first two that work are used. Never 1, which hides faults, nor 32, which strided networks
// shrink to nothing, so that healthy providers disagree.
constexpr std::array<std::int64_t, 3> usual_sizes{64, 96, 48};
constexpr std::array<std::int64_t, 2> larger_sizes{model::larger_dynamic_size, 576};

}  // namespace

Reference::Reference(Model model, Candidate cpu, CpuJudge& judge, const Options& options)
    : model_(std::move(model)), wanted_(std::move(cpu)), judge_(judge), options_(options) {}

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
  if (cpu_) return *cpu_;
  judge_.load(model(), wanted_, [this](const Candidate& form) {
    auto engine = std::make_unique<engine::RemoteEngine>(options_, reference_memory_limit());
    try {
      engine->open(model(), form, options_.cache && !model::is_random(model_));
    } catch (const worker::Lost& lost) {
      if (lost.why() != worker::Lost::Why::crashed) throw;
      throw Error(ErrorCode::bad_model, "the CPU crashed on loading the model", lost.what(),
                  "try a newer runtime");
    }
    cpu_ = std::move(engine);
  });
  return *cpu_;
}

void Reference::rest() {
  cpu_.reset();
  umpire_.reset();
}

std::optional<Answer> Reference::check_cpu(const CpuJudge::Call& call) {
  const Candidate served = candidate();
  const Standing& standing = judge_.standing(served);
  // One generated sample is enough: the first real call is checked in any case.
  const bool is_due =
      standing.wants(call.inputs, !call.is_real) && (call.is_real || samples_.empty());
  if (!is_due && !call.is_doubted && call.failure == nullptr) return std::nullopt;
  std::optional<Answer> right;
  std::optional<Error> refusal;
  try {
    right = judge_.check(model(), served, call, in_a_worker(options_));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::bad_input || call.failure != nullptr) refusal = error;
    log(LogLevel::debug, error.what());
  }
  if (standing.is_faulty()) {
    cpu_.reset();
    for (Sample& sample : samples_) sample.outputs = cpu().run(sample.inputs).outputs;
  }
  if (refusal) throw Error(*refusal);
  return right;
}

Ruling Reference::rule(const Sample& sample, const Answer& answer, const Allowance& allowance,
                       std::vector<double> sizes) {
  if (!umpire_) umpire_.emplace(model(), candidate(), in_a_worker(options_));
  const Ruling ruling = umpire_->rule(
      {sample.inputs, sample.outputs, answer, allowance, std::move(sizes)}, sample.noise);
  try {
    if (ruling.doubts_reference) {
      check_cpu({sample.inputs, &sample.outputs, nullptr, sample.real, /*is_doubted=*/true});
    }
  } catch (const std::runtime_error& error) {
    log(LogLevel::info, error.what());
    cpu_.reset();
  }
  return ruling;
}

model::Recipe Reference::recipe(std::int64_t size, bool with_shapes) const {
  model::Recipe recipe{.dynamic_size = size, .dimensions = wanted_.settings.fixed_dimensions};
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
    Sample sample{.inputs = std::move(completed.inputs),
                  .real = !given.empty() && completed.generated.empty(),
                  .guessed_size = completed.guessed_shapes ? recipe.dynamic_size : 0};
    engine::RemoteEngine& engine = cpu();
    std::optional<Error> failure;
    try {
      auto [outputs, ms, peak_bytes] = engine.run(sample.inputs);
      sample.outputs = std::move(outputs);
      sample.cpu_ms = ms;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::bad_input) throw;
      failure = error;
    }
    if (auto right = check_cpu({sample.inputs, failure ? nullptr : &sample.outputs,
                                failure ? &*failure : nullptr, sample.real})) {
      sample.outputs = std::move(*right);
    }
    spent_ms_ += sample.cpu_ms;
    samples_.push_back(std::move(sample));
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
  const auto try_out = [&](model::Recipe next) {
    if (working.size() >= 2 || !wants_more()) return;
    if (add({}, next)) working.push_back(next);
    // A decoder's step is other work than its prompt, and is tried however slow the model is.
    next.is_step = true;
    if (next.shapes.empty() && model::has_cache(model_) && add({}, next)) working.push_back(next);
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
  return add({}, recipe(larger_sizes[0], false));
}

void Reference::add_with_shapes(const std::map<std::string, Shape>& shapes) {
  constexpr double quick_ms = 50;
  static_cast<void>(samples());
  model::Recipe exact = recipe(usual_sizes[0], false);
  exact.shapes = shapes;
  for (int count = 0; count < 4 && add({}, exact); ++count) {
    if (samples_.back().cpu_ms > quick_ms) break;
  }
}

std::vector<double> Reference::sizes_for(const Sample& sample) {
  if (sample.real) return {};
  if (!real_sizes_.empty()) return real_sizes_;
  for (const Sample& other : samples()) {
    if (!other.real) continue;
    const Distances own = compare(model_.info(), other.outputs, other.outputs).distances;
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
