#include "decide/judge/verdict.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/placement_json.hpp"

namespace ortwise::decide {
namespace {

// The key has ortwise's version, so a verdict is only ever read by the code that wrote it.
constexpr const char* verdicts = "verdicts";

}  // namespace

void Verdict::credit(const Comparison& comparison, Verification::Basis basis) {
  if (!comparison.has_evidence) return;
  if (verification.status != Verification::Status::verified) verification.note.clear();
  verification.status = Verification::Status::verified;
  verification.basis = std::max(basis, verification.basis.value_or(basis));
  verification.error = std::max(comparison.worst(), verification.error.value_or(0));
  if (basis == Verification::Basis::real) checks_left = std::max(0, checks_left - 1);
  double noise = 0;
  for (const Distance& floor : floors) noise = std::max(noise, floor.floats);
  if (*verification.error > tolerance && noise > 10 * tolerance) {
    verification.note = fmt::format(
        "a weak check: the CPU differs from itself by {:.2g} with and without optimisation", noise);
  }
}

void Verdict::reject_answer(const std::string& objection) {
  outcome = Outcome::wrong_answer;
  reason = objection;
  remedy = "use another provider or other options; if that error will do, raise the tolerance";
}

std::optional<Verdict> load_verdict(const store::Cache& cache, const std::string& key) {
  const auto stored = cache.get(verdicts, key);
  if (!stored) return std::nullopt;
  try {
    const Json& json = *stored;
    Verdict verdict{.outcome = json.at("outcome"),
                    .reason = json.at("reason"),
                    .remedy = json.at("remedy"),
                    .refused_inputs = json.at("refused_inputs"),
                    .cpu_given_ms = json.at("cpu_given_ms"),
                    .placement = engine::read_placement(json.at("placement")),
                    .verification = {.status = json.at("status"), .note = json.at("note")},
                    .tolerance = json.at("tolerance"),
                    .checks_left = json.at("checks_left"),
                    .reports_errors = json.value("reports_errors", false)};
    if (json.contains("basis")) {
      verdict.verification.basis = json["basis"].get<Verification::Basis>();
      verdict.verification.error = json.at("error").get<double>();
    }
    for (const Json& floor : json.at("floors"))
      verdict.floors.push_back({floor.at(0), floor.at(1)});
    if (json.contains("slowdown")) {
      verdict.speed = {json["slowdown"], json.at("timed_shapes"), json.at("guessed_shapes")};
    }
    return verdict;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

void save_verdict(const store::Cache& cache, const std::string& key, const Verdict& verdict) {
  if (verdict.transient) return;
  const auto earlier = load_verdict(cache, key);
  if (earlier && earlier->outcome == Outcome::wrong_answer) return;
  Json json = {{"outcome", verdict.outcome},
               {"reason", verdict.reason},
               {"remedy", verdict.remedy},
               {"refused_inputs", verdict.refused_inputs},
               {"cpu_given_ms", verdict.cpu_given_ms},
               {"placement", engine::placement_json(verdict.placement)},
               {"status", verdict.verification.status},
               {"note", verdict.verification.note},
               {"tolerance", verdict.tolerance},
               {"checks_left", verdict.checks_left},
               {"reports_errors", verdict.reports_errors},
               {"floors", Json::array()}};
  if (verdict.verification.basis) {
    json["basis"] = *verdict.verification.basis;
    json["error"] = verdict.verification.error.value_or(0);
  }
  for (const Distance& floor : verdict.floors)
    json["floors"].push_back({floor.floats, floor.others});
  if (verdict.speed) {
    json["slowdown"] = verdict.speed->slowdown;
    json["timed_shapes"] = verdict.speed->shapes;
    json["guessed_shapes"] = verdict.speed->guessed_shapes;
  }
  cache.put(verdicts, key, json);
}

}  // namespace ortwise::decide
