#include "support/base/document.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/base/json_builder.hpp"
#include "support/base/text.hpp"

namespace ortwise {
namespace {

// What reads a document looks keys up one by one.
constexpr std::size_t max_keys = 4096;

// Within these, the keys are ONNX Runtime's or the model's, and letter case tells them apart.
constexpr auto foreign_keys = std::to_array<std::string_view>(
    {"raw", "entries", "fixed_dimensions", "shapes", "cpu_operators", "parameters"});

bool is_whole(double number) {
  // Past this, a double may not be the number that was written.
  constexpr double exact = 0x1p53;
  return std::abs(number) < exact && number == std::trunc(number);
}

Json tidy(Json json, bool keep_case) {
  if (json.is_number_float() && is_whole(json.get<double>())) {
    return json < 0 ? Json(json.get<std::int64_t>()) : Json(json.get<std::uint64_t>());
  }
  if (json.is_array()) {
    for (Json& item : json) item = tidy(std::move(item), keep_case);
  }
  if (!json.is_object()) return json;
  if (json.size() > max_keys) {
    throw JsonBuilder::Refused(fmt::format("an object in it has over {} keys", max_keys),
                               "make it smaller");
  }
  JsonBuilder::Container members;
  for (auto& [written, value] : json.get_ref<Json::object_t&>()) {
    const std::string& key = members.keys.emplace_back(keep_case ? written : lower(written));
    const bool foreign = keep_case || std::ranges::count(foreign_keys, key) > 0;
    members.values.push_back(tidy(std::move(value), foreign));
  }
  return JsonBuilder::object_of(std::move(members));
}

}  // namespace

Json parse_document(std::string_view bytes, std::string_view origin) {
  try {
    return tidy(parse_json(bytes, origin), false);
  } catch (const JsonBuilder::Refused& refusal) {
    throw Error(ErrorCode::bad_config, fmt::format("cannot use {}", origin), refusal.what(),
                refusal.remedy);
  }
}

}  // namespace ortwise
