#include "support/base/json.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "support/base/json_builder.hpp"
#include "support/base/text.hpp"

namespace ortwise {
namespace {

constexpr std::size_t max_values = 1'000'000;

[[noreturn]] void refuse(std::string_view origin, std::string cause, std::string remedy) {
  throw Error(ErrorCode::bad_config, fmt::format("cannot use {}", origin), std::move(cause),
              std::move(remedy));
}

}  // namespace

Json parse_json(std::string_view bytes, std::string_view origin) {
  const std::string text = decode_text(bytes);
  if (trim(text).empty()) refuse(origin, "it is empty", "write a JSON object into it");
  // The parser would take it for the end, and pass over the rest.
  if (text.find('\0') != std::string::npos) {
    refuse(origin, "it holds a zero byte, so it is damaged, or is not UTF-8 or UTF-16 text",
           "save it as UTF-8");
  }
  try {
    JsonBuilder builder(max_values);
    Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true,
                    /*ignore_comments=*/true);
    return builder.take();
  } catch (const JsonBuilder::Refused& refusal) {
    refuse(origin, refusal.what(), refusal.remedy);
  }
}

std::string dump_json(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void expect_keys(const Json& json, const std::vector<std::string>& known, std::string_view origin) {
  if (!json.is_object()) {
    refuse(origin, fmt::format("it should be a JSON object, and is a JSON {}", json.type_name()),
           "write it as {\"key\": value}");
  }
  for (const auto& item : json.items()) {
    if (std::ranges::find(known, item.key()) == known.end()) {
      refuse(origin, fmt::format("'{}' is not a known key", item.key()),
             fmt::format("{}the keys are {}", did_you_mean(item.key(), known), join(known)));
    }
  }
}

void throw_bad_field(std::string_view origin, std::string_view key, std::string_view expected,
                     const Json& found) {
  refuse(origin,
         fmt::format("'{}' should be {}, and is {}", key, expected, dump_json(found).substr(0, 80)),
         fmt::format("set '{}' to {}", key, expected));
}

void expect_version(const Json& json, int newest, std::string_view origin) {
  if (!json.is_object() || !json.contains("version")) return;
  const Json& version = json["version"];
  if (!version.is_number_integer()) throw_bad_field(origin, "version", "a whole number", version);
  if (version > newest) {
    refuse(origin,
           fmt::format("its format is version {}; this ortwise reads up to {}", dump_json(version),
                       newest),
           "upgrade ortwise");
  }
}

}  // namespace ortwise
