#include "machine/providers/json.hpp"

#include <charconv>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "graph/recipe.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/options.hpp"
#include "machine/providers/settings.hpp"
#include "machine/providers/values.hpp"
#include "support/base/document.hpp"

namespace ortwise::providers {
namespace {

Json value_json(const OptionValue& value) {
  return std::visit([](const auto& held) { return Json(held); }, value);
}

OptionValue read_value(const OptionSpec& option, const Json& json, Source source) {
  if (json.is_string()) return checked_value(option, json.get<std::string>(), source);
  // As text, since a number may be too large for int64, and "spinning" takes true and false.
  if ((json.is_number_integer() && option.type == OptionType::integer) ||
      (json.is_boolean() && option.type != OptionType::text)) {
    return parse_value(option, dump_json(json), source);
  }
  refuse_value(source, option, dump_json(json).substr(0, 80));
}

// An absent or null member is an empty one.
Json member(const Json& parent, const char* key, const Json& empty, std::string_view origin) {
  if (!parent.contains(key) || parent[key].is_null()) return empty;
  if (parent[key].type() != empty.type()) {
    throw_bad_field(origin, key, fmt::format("a JSON {}", empty.type_name()), parent[key]);
  }
  return parent[key];
}

// For ONNX Runtime, whose values are all text. OpenVINO's load_config is JSON within that text.
std::map<std::string, std::string> read_texts(const Json& object, bool booleans_as_words) {
  std::map<std::string, std::string> texts;
  for (const auto& [key, value] : object.items()) {
    if (value.is_boolean() && !booleans_as_words) {
      texts[key] = value.get<bool>() ? "1" : "0";
    } else if (!value.is_null()) {
      texts[key] = value.is_string() ? value.get<std::string>() : dump_json(value);
    }
  }
  return texts;
}

std::filesystem::path read_path(const Json& json, std::string_view key, std::string_view origin) {
  if (!json.is_string()) throw_bad_field(origin, key, "given as paths", json);
  return json.get<std::string>();
}

Provider read_options(const std::string& name, const Json& fields, std::string_view origin) {
  const ProviderSpec& spec = spec_of(name, origin);
  Provider provider(spec.token);
  provider.origin = origin;
  provider.raw = read_texts(member(fields, "raw", Json::object(), origin), spec.booleans_as_words);
  for (const auto& [key, value] : fields.items()) {
    if (key == "raw") continue;
    const OptionSpec& option = option_of(spec, key, origin);
    if (!value.is_null()) provider.options[key] = read_value(option, value, {spec.token, origin});
  }
  return validated(std::move(provider));
}

// JSON holds only UTF-8, and a path or a model's dimension name may be any bytes.
constexpr std::string_view hex_mark = "hex:";

std::string escape_bytes(const std::string& text) {
  const Json json = text;
  const bool is_utf8 = dump_json(json) == json.dump(-1, ' ', false, Json::error_handler_t::ignore);
  if (is_utf8 && !text.starts_with(hex_mark)) return text;
  std::string escaped(hex_mark);
  for (const char c : text) escaped += fmt::format("{:02x}", static_cast<unsigned char>(c));
  return escaped;
}

std::string unescape_bytes(const std::string& text) {
  if (!text.starts_with(hex_mark)) return text;
  std::string bytes;
  for (std::size_t at = hex_mark.size(); at + 2 <= text.size(); at += 2) {
    unsigned char byte = 0;
    std::from_chars(text.data() + at, text.data() + at + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

// Changes keys too. A candidate's deepest text is in recipe.after[i].parameters.
Json with_texts(const Json& json, std::string (*change)(const std::string&), int depth = 5) {
  if (json.is_string()) return change(json.get<std::string>());
  if (!json.is_structured() || depth == 0) return json;
  Json result(json.type());
  for (const auto& [key, value] : json.items()) {
    Json& place = json.is_array() ? result.emplace_back() : result[change(key)];
    place = with_texts(value, change, depth - 1);
  }
  return result;
}

}  // namespace

Json provider_json(const Provider& provider) {
  const Provider proper = validated(provider);
  Json json = {{"kind", proper.name}};
  for (const OptionSpec& option : spec_of(proper).options) {
    const auto set = proper.options.find(option.name);
    if (set != proper.options.end()) json[option.name] = value_json(set->second);
  }
  for (const auto& [key, text] : proper.raw) json["raw"][key] = text;
  return json;
}

Provider read_provider(const Json& json, std::string_view origin) {
  if (json.is_string()) return read_options(json.get<std::string>(), Json::object(), origin);
  if (json.is_object() && json.contains("kind")) {
    if (!json["kind"].is_string())
      throw_bad_field(origin, "kind", "a provider's name", json["kind"]);
    Json fields = json;
    fields.erase("kind");
    return read_options(json["kind"].get<std::string>(), fields, origin);
  }
  if (json.is_object() && json.size() == 1 &&
      (json.front().is_object() || json.front().is_null())) {
    return read_options(json.begin().key(), json.front(), origin);
  }
  throw Error(ErrorCode::bad_config, fmt::format("cannot use {}", origin),
              fmt::format("a provider should be a name or an object with a 'kind', and is {}",
                          dump_json(json).substr(0, 80)),
              R"(write it like "cuda" or {"kind": "cuda", "device_id": 1})");
}

Json settings_json(const SessionSettings& settings) {
  Json json = Json::object();
  for (const SessionOption& option : session_options()) {
    if (const auto value = option.get(option.spec, settings)) {
      json[option.spec.name] = value_json(*value);
    }
  }
  for (const auto& [name, size] : settings.fixed_dimensions) json["fixed_dimensions"][name] = size;
  for (const auto& library : settings.custom_op_libraries) {
    json["custom_op_libraries"].push_back(library.string());
  }
  for (const auto& [key, value] : settings.entries) json["entries"][key] = value;
  return json;
}

SessionSettings read_settings(const Json& json, std::string_view origin) {
  if (json.is_null()) return {};
  if (!json.is_object()) throw_bad_field(origin, "session", "a JSON object", json);
  expect_keys(json, session_keys(), origin);
  const Source source{"session", origin};
  SessionSettings settings;
  for (const SessionOption& option : session_options()) {
    const auto value = json.find(option.spec.name);
    if (value == json.end() || value->is_null()) continue;
    option.set(option.spec, read_value(option.spec, *value, source), settings);
  }
  const Json dimensions = member(json, "fixed_dimensions", Json::object(), origin);
  for (const auto& [name, size] : dimensions.items()) {
    settings.fixed_dimensions[name] =
        std::get<std::int64_t>(read_value(dimension_option(name), size, source));
  }
  for (const Json& library : member(json, "custom_op_libraries", Json::array(), origin)) {
    settings.custom_op_libraries.push_back(read_path(library, "custom_op_libraries", origin));
  }
  settings.entries = read_texts(member(json, "entries", Json::object(), origin), false);
  return settings;
}

Json candidate_json(const Candidate& candidate) {
  Json json = {{"providers", Json::array()},
               {"session", settings_json(candidate.settings)},
               {"runtime", candidate.runtime.string()},
               {"plugins", Json::object()}};
  for (const Provider& provider : candidate.providers) {
    json["providers"].push_back(provider_json(without_addresses(provider)));
  }
  for (const auto& [token, file] : candidate.plugins) json["plugins"][token] = file.string();
  if (!candidate.shapes.empty()) json["shapes"] = candidate.shapes;
  if (!candidate.variant.empty()) json["variant"] = candidate.variant.string();
  if (!candidate.recipe.empty()) json["recipe"] = graph::recipe_json(candidate.recipe);
  return with_texts(json, escape_bytes);
}

Candidate read_candidate(const Json& json, std::string_view origin) {
  expect_keys(json, {"providers", "session", "runtime", "plugins", "shapes", "variant", "recipe"},
              origin);
  const Json plain = with_texts(json, unescape_bytes);
  Candidate candidate;
  for (const Json& provider : member(plain, "providers", Json::array(), origin)) {
    candidate.providers.push_back(read_provider(provider, origin));
  }
  candidate.settings = read_settings(member(plain, "session", Json::object(), origin), origin);
  candidate.runtime = member(plain, "runtime", "", origin).get<std::string>();
  const Json plugins = member(plain, "plugins", Json::object(), origin);
  for (const auto& [token, file] : plugins.items()) {
    candidate.plugins[token] = read_path(file, "plugins", origin);
  }
  candidate.variant = member(plain, "variant", "", origin).get<std::string>();
  candidate.recipe = graph::read_recipe(member(plain, "recipe", Json::object(), origin), origin);
  const Json shapes = member(plain, "shapes", Json::object(), origin);
  for (const auto& [name, shape] : shapes.items()) {
    const auto is_size = [](const Json& size) {
      // One that is too large for int64 comes out negative.
      return size.is_number_integer() && size.get<std::int64_t>() >= 0;
    };
    if (!shape.is_array() || !std::all_of(shape.begin(), shape.end(), is_size)) {
      throw_bad_field(origin, name, "a list of sizes", shape);
    }
    candidate.shapes[name] = shape.get<Shape>();
  }
  return candidate;
}

}  // namespace ortwise::providers

namespace ortwise {

std::string to_json(const Provider& provider) {
  return dump_json(providers::provider_json(provider));
}

Provider provider_from_json(std::string_view json) {
  constexpr std::string_view origin = "the provider's JSON";
  return providers::read_provider(parse_document(json, origin), origin);
}

}  // namespace ortwise
