#include <nlohmann/json.hpp>

#include <ortwise/json.hpp>

#include "decide/choice/json_fields.hpp"
#include "support/base/document.hpp"

namespace ortwise {
namespace {

constexpr std::string_view origin = "the tuner's options";

Objective objective_named(const std::string& name) {
  for (const auto objective :
       {Objective::latency, Objective::throughput, Objective::startup, Objective::memory}) {
    if (name == to_string(objective)) return objective;
  }
  throw_bad_field(origin, "objective", "latency, throughput, startup or memory", name);
}

}  // namespace

TuneOptions tune_options_from_json(std::string_view json) {
  using namespace decide;
  const Json object = parse_document(json, origin);
  expect_version(object, 1, origin);
  expect_keys(object,
              {"version", "objective", "callers", "budget_seconds", "memory_limit_bytes", "shapes",
               "variants"},
              origin);
  TuneOptions how;
  how.callers = static_cast<int>(count_field(object, "callers", 1024, origin).value_or(1));
  how.objective = objective_named(
      text_field(object, "objective", origin).value_or(how.callers > 1 ? "throughput" : "latency"));
  if (const auto seconds = number_field(object, "budget_seconds", 0.1, 1e6, origin)) {
    how.budget = std::chrono::duration<double>(*seconds);
  }
  if (const auto bytes = count_field(object, "memory_limit_bytes", INT64_MAX, origin)) {
    how.memory_limit = static_cast<std::uint64_t>(*bytes);
  }
  for (const Json& shapes : list_field(object, "shapes", origin)) {
    how.shapes.push_back(read_shapes(shapes, origin));
  }
  for (const Json& file : list_field(object, "variants", origin)) {
    if (!file.is_string()) throw_bad_field(origin, "variants", "a list of paths", file);
    how.variants.emplace_back(file.get<std::string>());
  }
  return how;
}

}  // namespace ortwise
