#include "decide/judge/cpu_judge.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "decide/judge/verdict.hpp"
#include "engine/loading.hpp"
#include "machine/host/identity.hpp"
#include "model/model.hpp"
#include "support/base/json.hpp"
#include "support/base/log.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::decide {
namespace {

constexpr const char* records = "optimiser";
// Each check loads the model again. Up to this size that is quick enough to do for every new kind
// of call; a larger model is checked once, and once for each branch that an input steers.
constexpr std::uint64_t small_model_bytes = std::uint64_t{4} << 20U;
constexpr std::size_t most_excused = 256;

Coverage::Scope what_counts_in(const Model& model) {
  const bool is_small = model.impl().total_bytes <= small_model_bytes;
  return {.sizes = is_small, .integers = is_small};
}

bool has_one_kind_of_call(const Model& model) {
  if (!model.impl().steering_inputs.empty()) return false;
  const auto has_integers = [](const ValueInfo& input) { return is_integer(input.dtype); };
  return !what_counts_in(model).sizes ||
         (model.info().static_shapes && std::ranges::none_of(model.info().inputs, has_integers));
}

// Its numbers are the call's own sizes and indices.
std::string gist(const Error& failure) {
  std::string text;
  for (const char c : failure.cause()) {
    if ((c < '0' || c > '9') && c != '-') text += c;
  }
  return text;
}

std::string_view level_name(const Candidate& candidate) {
  constexpr std::array names{"none", "basic", "extended", "all"};
  return names.at(
      static_cast<std::size_t>(candidate.settings.optimization.value_or(Optimization::all)));
}

}  // namespace

Standing::Standing(Model model)
    : model_(std::move(model)), has_one_kind_(has_one_kind_of_call(model_)) {}

bool Standing::is_new(const Inputs& inputs, bool is_synthetic) const {
  const Checked& checked = *checked_.load(std::memory_order_acquire);
  const auto is_in = [&](const Coverage& coverage) {
    return coverage.calls() > 0 &&
           (has_one_kind_ ||
            coverage.look(model_, inputs, what_counts_in(model_)) == Coverage::Sight::known);
  };
  if (is_in(checked.real)) return false;
  return !((is_synthetic || is_blank(inputs)) && is_in(checked.any));
}

void Standing::publish(Checked checked) {
  checked_.store(&versions_.emplace_back(std::move(checked)), std::memory_order_release);
  if (versions_.back().real.calls() > 0 && has_one_kind_) is_final_ = true;
}

bool Standing::excuses(const Error& failure) const {
  const std::scoped_lock lock(mutex_);
  return excused_.contains(gist(failure)) || excused_.size() == most_excused;
}

void Standing::excuse(const Error& failure) {
  const std::scoped_lock lock(mutex_);
  if (excused_.size() < most_excused) excused_.insert(gist(failure));
}

void Standing::describe(Verification& verification) const {
  const std::scoped_lock lock(mutex_);
  verification.calls = versions_.back().real.calls();
  verification.kinds = versions_.back().real.kinds();
  verification.note = note_;
}

std::vector<Candidate> levels_of(const Candidate& candidate) {
  std::vector<Candidate> levels{candidate};
  for (const auto level : {Optimization::extended, Optimization::basic, Optimization::none}) {
    if (level >= candidate.settings.optimization.value_or(Optimization::all)) continue;
    levels.emplace_back(candidate).settings.optimization = level;
  }
  return levels;
}

CpuJudge::CpuJudge(Model model, const Options& options, Runtimes runtimes)
    : model_(std::move(model)),
      options_{.tolerance = options.tolerance,
               .verify = options.verify,
               .cache = options.cache,
               .compile_limit = options.compile_limit,
               .run_limit = options.run_limit},
      cache_(options.cache),
      find_runtimes_(std::move(runtimes)) {}

std::vector<RuntimeInfo> CpuJudge::runtimes() {
  std::call_once(found_runtimes_, [this] { runtimes_ = find_runtimes_(); });
  return runtimes_;
}

Standing& CpuJudge::standing(const Candidate& candidate) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [known, standing] : standings_) {
    if (known == candidate) return *standing;
  }
  std::unique_ptr<Standing> standing(new Standing(model_));
  standing->publish({});
  // An .ort file has been through the optimiser already.
  if (!options_.verify || model_.impl().ort_format ||
      candidate.settings.optimization == Optimization::none) {
    standing->is_final_ = true;
  }
  if (cache_.enabled()) recall(*standing, candidate);
  return *standings_.emplace_back(candidate, std::move(standing)).second;
}

void CpuJudge::recall(Standing& standing, const Candidate& candidate) {
  standing.key_ = fmt::format("{} {} {}", host::Identity(candidate, cache_).of_optimised(model_),
                              dump_json(Json(candidate.shapes)),
                              std::max(usual_tolerance, options_.tolerance.value_or(0)));
  const auto stored = cache_.get(records, standing.key_);
  if (!stored) return;
  try {
    standing.publish({Coverage::read(stored->at("real")), Coverage::read(stored->at("any"))});
    standing.note_ = stored->at("note");
    if (!stored->contains("fault")) return;
    const Json& fault = stored->at("fault");
    Candidate next = candidate;
    next.runtime = fault.value("runtime", candidate.runtime);
    next.settings.optimization = fault.at("level").get<Optimization>();
    // The other runtime may have gone, or be ruled out now.
    if (next.runtime != candidate.runtime &&
        std::ranges::count(runtimes(), next.runtime, &RuntimeInfo::path) == 0) {
      return;
    }
    standing.fault_ = {{"cpu", fault.at("outcome"), fault.at("reason"), fault.at("remedy")}, next};
    standing.is_faulty_ = true;
  } catch (const Json::exception& error) {
    log(LogLevel::debug, error.what());
  }
}

// The caller holds the standing's lock.
void CpuJudge::store(const Standing& standing) const {
  if (standing.key_.empty()) return;
  // Another session may have found a fault meanwhile.
  const auto earlier = cache_.get(records, standing.key_);
  if (!standing.fault_ && earlier && earlier->contains("fault")) return;
  const Standing::Checked& checked = standing.versions_.back();
  Json json = {
      {"real", checked.real.json()}, {"any", checked.any.json()}, {"note", standing.note_}};
  if (const auto& fault = standing.fault_) {
    json["fault"] = {{"outcome", fault->attempt.outcome},
                     {"reason", fault->attempt.reason},
                     {"remedy", fault->attempt.remedy},
                     {"level", fault->next.settings.optimization.value_or(Optimization::all)}};
    if (!fault->next.runtime.empty()) json["fault"]["runtime"] = fault->next.runtime;
  }
  cache_.put(records, standing.key_, json);
}

Candidate CpuJudge::best(Candidate candidate, std::vector<Attempt>* faults) {
  // Two runtimes could each have been found wanting beside the other.
  constexpr int most_steps = 16;
  for (int step = 0; step < most_steps; ++step) {
    const Standing& known = standing(candidate);
    const std::scoped_lock lock(known.mutex_);
    if (!known.fault_) break;
    if (faults != nullptr) faults->push_back(known.fault_->attempt);
    candidate = known.fault_->next;
  }
  return candidate;
}

std::string CpuJudge::name_of(const Candidate& candidate, const Candidate& beside) {
  std::string level = fmt::format("optimisation level {}", level_name(candidate));
  if (candidate.runtime == beside.runtime) return level;
  const auto known = runtimes();
  const auto found = std::ranges::find(known, candidate.runtime, &RuntimeInfo::path);
  return fmt::format("ONNX Runtime {} at {}", found != known.end() ? found->version : "", level);
}

void CpuJudge::condemn(const Candidate& candidate, Outcome outcome, const std::string& reason,
                       Candidate next, bool is_certain) {
  const bool is_optimiser = next.runtime == candidate.runtime;
  const Attempt attempt{
      "cpu", outcome,
      fmt::format("{} {}; {} does not",
                  is_optimiser ? "ONNX Runtime's optimiser" : "the first ONNX Runtime", reason,
                  name_of(next, candidate)),
      is_optimiser ? "none is needed; 'ortwise doctor MODEL --reduce DIR' writes a bug report"
                   : "none is needed"};
  log(LogLevel::info, attempt.reason);
  Standing& known = standing(candidate);
  const std::scoped_lock lock(known.mutex_);
  known.fault_ = {attempt, next};
  // A copy of this runtime shares the record, and stays on its own file.
  if (is_optimiser) known.fault_->next.runtime.clear();
  if (is_certain) store(known);
  known.fault_->next = std::move(next);
  known.is_faulty_ = true;
}

void CpuJudge::pass(Standing& standing, const Call& call, Evidence evidence) {
  const std::scoped_lock lock(standing.mutex_);
  Standing::Checked checked = standing.versions_.back();
  const auto add_to = [&](Coverage& coverage) {
    coverage.add(model_, call.inputs);
    for (const Input& input : call.inputs) {
      const auto range = Coverage::range_of(input.value);
      if (range) coverage.widen(input.name, range->rounded_outwards());
    }
  };
  add_to(checked.any);
  // Empty answers count in the end too, as each check costs a load.
  if (call.is_real && !is_blank(call.inputs) &&
      (evidence == Evidence::good || ++standing.weak_calls_ >= weak_calls_for_one)) {
    add_to(checked.real);
  }
  standing.publish(std::move(checked));
  store(standing);
}

Candidate CpuJudge::load(const Model& model, const Candidate& candidate,
                         const std::function<void(const Candidate&)>& load) {
  Candidate first = best(candidate);
  // A fault of the optimiser's in half precision is a crash, which no error could report.
  const bool may_crash = model::has_half_precision(model) && !model.impl().ort_format &&
                         standing(first).checked_.load()->any.calls() == 0 &&
                         !engine::is_stored(model, first, cache_);
  Outcome outcome = Outcome::failed;
  const auto attempt = [&](const Candidate& form) {
    try {
      if (may_crash && form.settings.optimization != Optimization::none) {
        static_cast<void>(in_a_worker(options_)(model, form));
      }
    } catch (const Error& error) {
      if (is_crash(error)) {
        outcome = Outcome::crashed;
        throw Error(ErrorCode::bad_model, error.message(), error.cause(), error.remedy());
      }
    }
    load(form);
  };
  try {
    attempt(first);
    return first;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_model || is_shortage(error.cause())) throw;
    model::expect_unchanged(model);
    const Outcome first_outcome = outcome;
    const auto try_levels = [&](const Candidate& top) -> std::optional<Candidate> {
      for (const Candidate& form : levels_of(top)) {
        try {
          if (form == first) continue;
          attempt(form);
          condemn(first, first_outcome, "fails to load this valid model: " + error.cause(), form);
          return form;
        } catch (const Error& again) {
          if (again.code() == ErrorCode::cancelled) throw;
        }
      }
      return std::nullopt;
    };
    if (auto form = try_levels(first)) return *form;
    for (const RuntimeInfo& runtime : runtimes()) {
      Candidate other = candidate;
      other.runtime = runtime.path;
      if (auto form = other.runtime != first.runtime ? try_levels(other) : std::nullopt)
        return *form;
    }
    throw;
  }
}

}  // namespace ortwise::decide
