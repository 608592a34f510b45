#include "decide/judge/verdict.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/placement_json.hpp"

namespace ortwise::decide {
namespace {

// The key has ortwise's version, so a verdict is only ever read by the code that wrote it.
constexpr const char* verdicts = "verdicts";

void credit(Verdict& verdict, const Evidence& evidence) {
  if (!evidence.comparison.has_evidence) return;
  Verification& check = verdict.verification;
  const auto basis = evidence.real ? Verification::Basis::real : Verification::Basis::generated;
  if (check.status != Verification::Status::verified) check.note.clear();
  check.status = Verification::Status::verified;
  check.basis = std::max(basis, check.basis.value_or(basis));
  check.error = std::max(evidence.comparison.worst(), check.error.value_or(0));
  if (evidence.real) verdict.checks_left = std::max(0, verdict.checks_left - 1);
  double noise = 0;
  for (const Distance& floor : verdict.floors) noise = std::max(noise, floor.floats);
  if (*check.error > verdict.tolerance && noise > 10 * verdict.tolerance) {
    check.note = fmt::format(
        "a weak check: the CPU differs from itself by {:.2g} with and without optimisation", noise);
  }
}

Json verdict_json(const Verdict& verdict) {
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
  return json;
}

}  // namespace

void Verdict::weigh(const ModelInfo& model, Evidence evidence,
                    const std::function<Noise()>& noise) {
  Comparison& comparison = evidence.comparison;
  auto why = objection(model, comparison, tolerance, floors);
  bool may_be_unjust = false;
  if (why && comparison.fault.empty() && noise) {
    const Noise own = noise();
    evidence.rule == Rule::usual ? raise_to(floors, own.floors)
                                 : discount_noise(comparison, own.here);
    why = objection(model, comparison, tolerance, floors);
    may_be_unjust = !own.known;
  }
  if (!why) return credit(*this, evidence);
  reject_answer(fmt::format("{}, on {}", *why, evidence.input));
  verification.error = comparison.worst();
  wrong_on_real_input = evidence.real;
  transient = may_be_unjust;
}

void Verdict::reject_answer(std::string objection) {
  reject(Outcome::wrong_answer, std::move(objection),
         "use another provider or other options; if that error will do, raise the tolerance");
}

std::optional<Verdict> load_verdict(const store::Cache& cache, const std::string& key) {
  const auto stored = key.empty() ? std::nullopt : cache.get(verdicts, key);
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
                    .checks_left = json.at("checks_left")};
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

void save_verdict(const store::Cache& cache, const Verdict& verdict) {
  const auto& [exact, any_settings, wrong_is_final] = verdict.keys;
  if (verdict.transient || exact.empty()) return;
  if (verdict.wrong_on_real_input) {
    const auto other = load_verdict(cache, any_settings);
    if (!other || other->tolerance < verdict.tolerance)
      cache.put(verdicts, any_settings, verdict_json(verdict));
  }
  Verdict merged = verdict;
  if (const auto earlier = load_verdict(cache, exact)) {
    if (earlier->outcome == Outcome::wrong_answer && wrong_is_final) return;
    if (!merged.speed) merged.speed = earlier->speed;
    if (earlier->outcome == Outcome::used && earlier->verification.basis &&
        earlier->checks_left < verdict.checks_left) {
      merged.checks_left = earlier->checks_left;
      merged.verification = earlier->verification;
    }
  }
  cache.put(verdicts, exact, verdict_json(merged));
}

}  // namespace ortwise::decide
