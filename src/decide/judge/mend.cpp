#include "decide/judge/mend.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "decide/judge/bisection/parts.hpp"
#include "decide/judge/bisection/reduction.hpp"
#include "decide/judge/judge.hpp"
#include "engine/configuration.hpp"
#include "graph/match.hpp"
#include "graph/recipe.hpp"
#include "model/model.hpp"
#include "support/base/log.hpp"
#include "support/base/text.hpp"

namespace ortwise::decide {
namespace {

constexpr const char* mends = "mends";
constexpr auto longest_search = std::chrono::milliseconds(30'000);
// A provider with more faults than this on one model is not worth the search, or the copies.
constexpr std::size_t most_nodes_on_cpu = 6;

Candidate unoptimised(Candidate candidate) {
  candidate.settings.optimization = Optimization::none;
  return candidate;
}

class Mender {
 public:
  Mender(const Candidate& candidate, const Verdict& verdict, Reference& reference,
         const Options& options)
      : candidate_(candidate),
        reference_(reference),
        options_(options),
        allowance_(allowance_for(candidate, options, verdict.tolerance)),
        deadline_(Bench::Clock::now() + std::min(longest_search, options.run_limit)) {}

  std::optional<Mend> search() {
    Bench bench = bench_for(candidate_);
    const std::optional<Fault> fault = find_fault(reference_, bench);
    if (!fault) return std::nullopt;
    const Candidate plain = unoptimised(candidate_);
    if (plain != candidate_ && is_right(plain, fault->shown_by)) {
      return Mend{plain, "ONNX Runtime's optimiser is off"};
    }
    const Reduction reduction = reduce(*fault, bench);
    if (reduction.node.empty()) return std::nullopt;
    const Case& piece = reduction.smallest.shown_by;
    for (const graph::PassSpec& spec : graph::all_passes()) {
      if (!spec.mends || spec.name == graph::on_cpu_name) continue;
      if (graph::has_pass(candidate_.recipe, spec.name)) continue;
      const Pass pass{std::string(spec.name)};
      graph::Document document(piece.model);
      if (graph::apply({&pass, 1}, document, piece.model) == 0) continue;
      Candidate replaced = candidate_;
      replaced.recipe.before.push_back(pass);
      if (is_right(replaced, piece)) return Mend{replaced, reduction.node + " is replaced"};
    }
    const auto kept = keeping_on_cpu(reduction.output, fault->shown_by, bench);
    if (kept && is_right(*kept, piece)) return Mend{*kept, reduction.node + " stays on the CPU"};
    return std::nullopt;
  }

  [[nodiscard]] bool is_late() const { return Bench::Clock::now() >= deadline_; }

 private:
  Bench bench_for(const Candidate& candidate) {
    Bench bench(candidate, reference_.candidate(), options_, allowance_);
    bench.allow(
        std::chrono::duration_cast<std::chrono::milliseconds>(deadline_ - Bench::Clock::now()));
    return bench;
  }

  bool is_right(const Candidate& candidate, const Case& test) {
    Bench bench = bench_for(candidate);
    return !bench.fault_in(test) && bench.refusal().empty();
  }

  std::optional<Candidate> keeping_on_cpu(const std::string& output, const Case& whole,
                                          Bench& bench) const {
    Parts parts(whole, bench);
    const Cuts& cuts = parts.cuts();
    const auto place = cuts.producer(output);
    // With its only node on the CPU, the provider would have nothing left.
    if (!place || std::ranges::count(cuts.nodes(), false, &Cuts::Step::constant) < 2) return {};
    const Cuts::Step& step = cuts.nodes()[*place];
    std::vector<std::string> types;
    for (const std::string_view name : cuts.edges_of(step)) {
      const graph::Weight* weight = cuts.weight(name);
      const Tensor* value =
          weight == nullptr && parts.learn({name}) ? parts.cpu_value(name) : nullptr;
      if (weight == nullptr && (value == nullptr || value->dtype() == DType::string)) return {};
      types.push_back(fmt::format("{}:{}", to_string(weight ? weight->dtype() : value->dtype()),
                                  (weight ? weight->shape() : value->shape()).size()));
    }
    Candidate kept = candidate_;
    std::vector<Pass>& passes = kept.recipe.before;
    auto pass = std::ranges::find(passes, graph::on_cpu_name, &Pass::name);
    // First, while the values still have the model's own names.
    if (pass == passes.end())
      pass = passes.insert(passes.begin(), {std::string(graph::on_cpu_name)});
    const bool is_new = pass->parameters.emplace(output, join(types, " ")).second;
    return is_new && pass->parameters.size() <= most_nodes_on_cpu ? std::optional(kept)
                                                                  : std::nullopt;
  }

  const Candidate& candidate_;
  Reference& reference_;
  const Options& options_;
  Allowance allowance_;
  Bench::Clock::time_point deadline_;
};

std::optional<Mend> recalled(const Json& stored, Candidate candidate) {
  if (!stored.contains("how")) return std::nullopt;
  if (stored.at("unoptimised").get<bool>()) candidate = unoptimised(std::move(candidate));
  candidate.recipe = graph::read_recipe(stored.at("recipe"), "the cache");
  return Mend{std::move(candidate), stored.at("how")};
}

}  // namespace

std::optional<Mend> mend(const Candidate& candidate, const Verdict& verdict, Reference& reference,
                         const Options& options) {
  if (engine::traits_of(candidate).cpu_only || reference.original().impl().ort_format) return {};
  // What breaks the model on the CPU may have broken it before the provider saw it.
  const auto level_of = [](const Candidate& form) {
    return form.settings.optimization.value_or(Optimization::all);
  };
  if (verdict.outcome != Outcome::wrong_answer) {
    if (level_of(reference.candidate()) >= level_of(candidate)) return std::nullopt;
    return Mend{unoptimised(candidate), "ONNX Runtime's optimiser is off"};
  }
  if (!options.verify || !candidate.variant.empty() || !candidate.shapes.empty()) return {};
  const store::Cache cache(options.cache && !verdict.keys.exact.empty());
  // A search that was cut short would cost every open as much, but deserves another try later.
  const Json today = std::chrono::system_clock::now().time_since_epoch() / std::chrono::days(1);
  const auto stored = cache.get(mends, verdict.keys.exact);
  if (stored && stored->value("cut_short_on", today) == today) return recalled(*stored, candidate);

  std::optional<Mend> found;
  bool is_whole = false;
  try {
    Mender mender(candidate, verdict, reference, options);
    found = mender.search();
    is_whole = !mender.is_late() && !verdict.transient;
  } catch (const std::runtime_error& error) {
    log(LogLevel::info, fmt::format("no mend was found: {}", error.what()));
  }
  reference.rest();
  if (options.stop.stop_requested()) return std::nullopt;
  cache.put(mends, verdict.keys.exact,
            found      ? Json{{"how", found->how},
                              {"unoptimised", level_of(found->candidate) == Optimization::none},
                              {"recipe", graph::recipe_json(found->candidate.recipe)}}
            : is_whole ? Json::object()
                       : Json{{"cut_short_on", today}});
  return found;
}

}  // namespace ortwise::decide
