#include "decide/plans/exported.hpp"

#include <nlohmann/json.hpp>

#include "support/base/document.hpp"

namespace ortwise::plans {

std::vector<Plan> read_exported(std::string_view bytes, const std::string& origin) {
  const Json json = parse_document(bytes, origin);
  expect_version(json, plan_version, origin);
  expect_keys(json, {"version", "plans"}, origin);
  const Json items = json.value("plans", Json());
  if (!items.is_array()) throw_bad_field(origin, "plans", "a list of plans", items);
  std::vector<Plan> plans;
  for (const Json& item : items) plans.push_back(read_plan(item, origin));
  return plans;
}

}  // namespace ortwise::plans
