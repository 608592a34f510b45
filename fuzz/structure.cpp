#include "structure.hpp"

#include <array>
#include <vector>

#include <nlohmann/json.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <ortwise/error.hpp>

#include "machine/providers/catalogue.hpp"
#include "support/base/json.hpp"

namespace ortwise::fuzz {
namespace {

std::int64_t awkward_number(Chance& chance) {
  if (chance.below(2) == 0) return static_cast<std::int64_t>(chance.below(28)) - 3;
  constexpr std::array bits{8U, 16U, 31U, 32U, 53U, 62U, 63U};
  return static_cast<std::int64_t>((std::uint64_t{1} << chance.among(bits)) - chance.below(2));
}

// Empty if it is no message.
std::vector<std::string_view> fields_of(const std::string& message) {
  std::vector<std::string_view> fields;
  try {
    for (protozero::pbf_reader reader(message); reader.length() > 0;) {
      const char* start = reader.data().data();
      reader.next();
      reader.skip();
      fields.emplace_back(start, reader.data().data());
    }
  } catch (const protozero::exception&) {
    fields.clear();
  }
  return fields;
}

void change_field(std::string& message, Chance& chance, const Change& blindly) {
  const std::vector<std::string_view> fields = fields_of(message);
  if (fields.empty()) return blindly(message);
  // A byte is chosen, not a field, so that a graph gets more turns than a version number.
  const char* chosen = &message[chance.below(message.size())];
  std::string_view old;
  for (const std::string_view field : fields) {
    if (field.data() <= chosen) old = field;
  }
  protozero::pbf_reader reader(old.data(), old.size());
  reader.next();
  constexpr std::size_t tags = 26;
  const auto tag = chance.below(16) > 0 ? reader.tag() : 1 + chance.below(tags);
  std::string field(chance.below(16) > 0 ? "" : old);
  protozero::pbf_writer writer(field);
  if (chance.below(16) == 0) {
    field.clear();
  } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
    std::string inner = reader.get_string();
    if (chance.below(16) > 0) change_field(inner, chance, blindly);
    writer.add_string(static_cast<protozero::pbf_tag_type>(tag), inner);
  } else {
    writer.add_int64(static_cast<protozero::pbf_tag_type>(tag), awkward_number(chance));
  }
  message.replace(static_cast<std::size_t>(old.data() - message.data()), old.size(), field);
}

Json awkward_value(Chance& chance) {
  static const Json values = Json::parse(
      R"([null, true, false, "", " ", "auto", "hex:f", "\u0000", [], {}, [[]], [null], {"": 0},
          0.5, -0.0, 1e300, -1e300, 1e-320, 18446744073709551615])");
  return chance.below(2) == 0 ? chance.among(values) : Json(awkward_number(chance));
}

// A fuzzer would take long to guess a provider's name together with an option of it.
Json some_provider(Chance& chance) {
  const providers::ProviderSpec& spec = *chance.among(providers::catalogue());
  if (spec.options.empty() || chance.below(3) == 0) return spec.ort_name;
  const providers::OptionSpec& option = chance.among(spec.options);
  const Json value =
      option.choices.empty() ? awkward_value(chance) : Json(chance.among(option.choices).second);
  if (chance.below(2) == 0) return {{"kind", spec.token}, {option.name, value}};
  return {{"kind", spec.token}, {"raw", {{option.ort_key, value}}}};
}

void collect_values(Json& json, std::vector<Json*>& values) {
  values.push_back(&json);
  if (!json.is_structured()) return;
  for (Json& item : json) collect_values(item, values);
}

void change_value(Json& document, Chance& chance, const Change& blindly) {
  std::vector<Json*> values;
  collect_values(document, values);
  Json& value = *chance.among(values);
  const Json other = *chance.among(values);
  const std::size_t way = chance.below(8);
  if (way < 3 && value.is_string()) {
    blindly(value.get_ref<std::string&>());
  } else if (way < 4 && value.is_array()) {
    value.push_back(way < 2 && !value.empty() ? Json(chance.among(value)) : some_provider(chance));
  } else if (way < 4 && value.is_object() && !value.empty()) {
    const auto member = std::next(value.begin(), static_cast<int>(chance.below(value.size())));
    std::string key = member.key();
    Json moved = std::move(*member);
    value.erase(member);
    blindly(key);
    if (way < 2) value[key] = std::move(moved);
  } else {
    value = way == 7 ? other : awkward_value(chance);
  }
}

void change_document(std::string& bytes, Chance& chance, const Change& blindly) {
  try {
    Json document = parse_json(bytes, "");
    change_value(document, chance, blindly);
    bytes = dump_json(document);
  } catch (const Error&) {
    blindly(bytes);
  }
}

}  // namespace

void mutate(std::string_view target, std::string& bytes, Chance& chance, const Change& blindly) {
  if (bytes.empty() || chance.below(2) == 0) return blindly(bytes);
  if (target == "onnx") {
    change_field(bytes, chance, blindly);
  } else if (target == "tensor") {
    std::string message = bytes.substr(1);
    change_field(message, chance, blindly);
    bytes.replace(1, std::string::npos, message);
  } else if (target == "config" || target == "plan" || target == "host") {
    change_document(bytes, chance, blindly);
  } else {
    blindly(bytes);
  }
}

}  // namespace ortwise::fuzz
