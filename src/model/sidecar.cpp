#include <nlohmann/json.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "model/companions.hpp"

namespace ortwise::model {
namespace {

Precision read_precision(const Json& value, std::string_view origin) {
  const std::string text = value.is_string() ? lower(trim(value.get<std::string>())) : "";
  for (const auto precision :
       {Precision::fp32, Precision::fp16, Precision::bf16, Precision::int8}) {
    if (text == to_string(precision)) return precision;
  }
  throw_bad_field(origin, "precision", "fp32, fp16, bf16 or int8", value);
}

}  // namespace

void apply_sidecar(const os::Path& model_file, ModelInfo& info) {
  const os::Path file = os::Path(model_file).replace_extension(".metadata.json");
  std::error_code ignored;
  if (!is_regular_file(file, ignored)) return;
  const std::string origin = file.string();
  const Json sidecar = parse_json(os::read_file(file), origin);
  // Any key is allowed; this only borrows the error for what is not an object.
  if (!sidecar.is_object()) expect_keys(sidecar, {}, origin);
  for (const auto& item : sidecar.items()) {
    const std::string key = lower(item.key());
    const Json& value = item.value();
    if (value.is_null()) continue;
    if (key == "precision") info.precision = read_precision(value, origin);
    if (key == "static_shapes") {
      if (!value.is_boolean()) throw_bad_field(origin, key, "true or false", value);
      info.static_shapes = value.get<bool>();
    }
  }
}

}  // namespace ortwise::model
