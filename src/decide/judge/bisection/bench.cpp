#include "decide/judge/bisection/bench.hpp"

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "machine/hardware/cpu.hpp"
#include "support/base/log.hpp"

namespace ortwise::decide {

Bench::Bench(Candidate provider, Candidate cpu, const Options& options, double tolerance)
    : provider_(std::move(provider)),
      cpu_(std::move(cpu)),
      options_(options),
      tolerance_(tolerance) {}

Bench::Answer Bench::run(std::unique_ptr<engine::RemoteEngine>& engine, const Candidate& candidate,
                         const Case& test) {
  const auto is_late = [this] {
    return Clock::now() >= deadline_ || options_.stop.stop_requested();
  };
  if (is_late()) throw OutOfTime();
  try {
    if (!engine) {
      engine = std::make_unique<engine::RemoteEngine>(options_, 0);
      engine->limit(is_late, hardware::cpu_budget().memory_bytes.value_or(0) / 4 * 3);
    }
    engine->open(test.model, candidate, /*use_cache=*/false);
    return engine->run(test.inputs).outputs;
  } catch (const Error& error) {
    refusal_ = fmt::format("{}: {}", error.message(), error.cause());
  } catch (const worker::Lost& lost) {
    engine.reset();
    if (is_late()) throw OutOfTime();
    refusal_ = lost.what();
  }
  log(LogLevel::debug, refusal_);
  return std::nullopt;
}

Bench::Answer Bench::on_provider(const Case& test) {
  ++provider_runs_;
  return run(provider_engine_, provider_, test);
}

Bench::Answer Bench::on_cpu(const Case& test, Optimization level) {
  Candidate candidate = cpu_;
  if (level != Optimization::all) candidate.settings.optimization = level;
  return run(cpu_engine_, candidate, test);
}

std::optional<std::string> Bench::objection(const Fault& terms,
                                            const std::vector<Value>& answer) const {
  const ModelInfo& info = terms.shown_by.model.info();
  const Comparison comparison = compare(info, terms.expected, answer);
  if (auto why = decide::objection(info, comparison, tolerance_, terms.floors)) return why;
  for (std::size_t i = 0; terms.exact_integers && i < comparison.distances.size(); ++i) {
    const double share = comparison.distances[i].others;
    if (share > 0 && (i >= terms.floors.size() || terms.floors[i].others == 0)) {
      return fmt::format("{:.3g}% of output '{}' differs from the CPU's", 100 * share,
                         info.outputs[i].name);
    }
  }
  return std::nullopt;
}

std::optional<Fault> Bench::fault_in(const Case& test, bool exact_integers,
                                     const Distances& floors) {
  refusal_.clear();
  Answer actual = on_provider(test);
  Answer expected = actual ? on_cpu(test) : std::nullopt;
  if (!expected) return std::nullopt;
  Fault fault{test, std::move(*expected), std::move(*actual), floors, exact_integers};
  if (!objection(fault, fault.actual)) return std::nullopt;
  if (const Answer plain = floors.empty() ? on_cpu(test, Optimization::none) : std::nullopt) {
    fault.floors = compare(test.model.info(), fault.expected, *plain).distances;
  }
  auto why = objection(fault, fault.actual);
  if (!why) return std::nullopt;
  fault.objection = std::move(*why);
  return fault;
}

}  // namespace ortwise::decide
