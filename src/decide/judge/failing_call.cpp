#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "decide/judge/trial.hpp"
#include "engine/configuration.hpp"
#include "graph/one_node.hpp"
#include "support/base/log.hpp"
#include "support/base/text.hpp"

namespace ortwise::decide {
namespace {

// Neither broadcasts to the other.
constexpr std::int64_t length = 11;
constexpr std::int64_t other_length = 13;

// Such an option names the real model's inputs, or files that hold its compiled form.
bool is_about_the_model(const std::string& key) {
  return contains(key, "shape") || contains(key, "cache") || contains(key, "compiled") ||
         key == "layout";
}

// All that decides how the providers run, and nothing that belongs to the real model.
Candidate for_another_model(const Candidate& candidate) {
  Candidate other;
  other.runtime = candidate.runtime;
  other.plugins = candidate.plugins;
  other.providers = candidate.providers;
  for (Provider& provider : other.providers) {
    const auto is_dropped = [](const auto& option) { return is_about_the_model(option.first); };
    std::erase_if(provider.options, is_dropped);
    std::erase_if(provider.raw, is_dropped);
  }
  other.settings = candidate.settings;
  other.settings.fixed_dimensions.clear();
  other.settings.custom_op_libraries.clear();
  std::erase_if(other.settings.entries, [](const auto& entry) {
    return !entry.first.starts_with("ep.") || entry.first.starts_with("ep.context");
  });
  return other;
}

bool answers(engine::RemoteEngine& engine, std::int64_t second_length) {
  try {
    engine.run({{"a", Tensor::zeros(DType::float32, {length})},
                {"b", Tensor::zeros(DType::float32, {second_length})}});
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void try_failing_call(engine::RemoteEngine& engine, const Candidate& candidate, Verdict& verdict) {
  if (engine::traits_of(candidate).cpu_only) return;
  try {
    engine.open(graph::sum_model(), for_another_model(candidate), /*use_cache=*/false);
  } catch (const Error& error) {
    // That is an error reported, and the real model will show whether it matters.
    log(LogLevel::debug, fmt::format("no failing call was tried: {}", error.what()));
    return;
  }
  // A good call first, to leave an answer behind, and one after, to clear what a failure left.
  answers(engine, length);
  const bool reports_errors = !answers(engine, other_length);
  answers(engine, length);
  try {
    engine.close();
  } catch (const worker::Lost& lost) {
    throw worker::Lost(lost.why(), fmt::format("on releasing the session, {}", lost.what()));
  }
  if (reports_errors) return;
  verdict.reject(
      Outcome::wrong_answer,
      fmt::format(
          "it answers a call that must fail (adding {} numbers to {}), so a caller could get an "
          "earlier call's result",
          length, other_length),
      "use other options, a newer runtime or another provider");
}

}  // namespace ortwise::decide
