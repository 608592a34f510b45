#include "decide/judge/bisection/bench.hpp"

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/base/log.hpp"

namespace ortwise::decide {

Bench::Bench(Candidate provider, Candidate cpu, const Options& options, const Allowance& allowance)
    : provider_(std::move(provider)),
      cpu_(std::move(cpu)),
      options_(options),
      allowance_(allowance) {}

Bench::Answer Bench::run(std::unique_ptr<engine::RemoteEngine>& engine, const Candidate& candidate,
                         const Case& test) {
  const auto is_late = [this] {
    return Clock::now() >= deadline_ || options_.stop.stop_requested();
  };
  if (is_late()) throw OutOfTime();
  try {
    if (!engine) {
      engine = std::make_unique<engine::RemoteEngine>(options_, 0);
      engine->limit(is_late, reference_memory_limit());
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

Bench::Answer Bench::on_cpu(const Case& test) { return run(cpu_engine_, cpu_, test); }

std::optional<std::string> Bench::objection(const Fault& terms,
                                            const std::vector<Value>& answer) const {
  const Case& test = terms.shown_by;
  return Umpire(test.model, cpu_, in_a_worker(options_))
      .rule({test.inputs, terms.expected, answer, allowance_}, terms.noise)
      .objection;
}

std::optional<Fault> Bench::fault_in(const Case& test) {
  refusal_.clear();
  Answer actual = on_provider(test);
  const std::string failure = refusal_;
  Answer expected = actual.has_value() != seeks_failures_ ? on_cpu(test) : std::nullopt;
  if (!expected) return std::nullopt;
  if (!actual) return Fault{test, std::move(*expected), {}, "it fails: " + failure};
  Fault fault{test, std::move(*expected), std::move(*actual)};
  auto why = objection(fault, fault.actual);
  if (!why) return std::nullopt;
  fault.objection = std::move(*why);
  return fault;
}

std::optional<Fault> find_fault(Reference& reference, Bench& bench) {
  for (const Sample& sample : reference.samples()) {
    if (auto fault = bench.fault_in({reference.model(), sample.inputs})) return fault;
  }
  if (const Sample* odd = reference.of_size(odd_size)) {
    if (auto fault = bench.fault_in({reference.model(), odd->inputs})) return fault;
  }
  for (const Variation& variation : reference.variations()) {
    if (auto fault = bench.fault_in({variation.model, variation.sample.inputs})) return fault;
  }
  return std::nullopt;
}

}  // namespace ortwise::decide
