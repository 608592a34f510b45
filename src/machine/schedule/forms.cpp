// A requirement as text and as JSON.
#include <algorithm>
#include <array>
#include <limits>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "machine/hardware/sysfs.hpp"
#include "machine/schedule/matching.hpp"
#include "support/base/json.hpp"
#include "support/base/text.hpp"

namespace ortwise {
namespace {

using Kind = Requirement::Kind;

struct Spelling {
  Kind kind;
  const char* text;
  const char* json;
};

constexpr auto spellings = std::to_array<Spelling>({
    {Kind::none, "none", "None"},
    {Kind::gpu, "gpu", "Gpu"},
    {Kind::tpu, "tpu", "Tpu"},
    {Kind::gaudi, "gaudi", "Gaudi"},
    {Kind::aws_neuron, "aws-neuron", "AwsNeuron"},
    {Kind::gpu_or_tpu, "gpu-or-tpu", "GpuOrTpu"},
    {Kind::any_accelerator, "any-accelerator", "AnyAccelerator"},
});

struct Unit {
  const char* name;
  std::uint64_t bytes;
};

// The first that divides a size is the one that it is written in.
constexpr auto units = std::to_array<Unit>({{"GiB", 1U << 30U},
                                            {"MiB", 1U << 20U},
                                            {"GB", 1'000'000'000},
                                            {"MB", 1'000'000},
                                            {"bytes", 1}});

constexpr std::uint64_t most_devices = std::numeric_limits<std::uint32_t>::max();

const Spelling& spelling(Kind kind) { return spellings.at(static_cast<std::size_t>(kind)); }

const char* count_key(Kind kind) { return kind == Kind::tpu ? "min_chips" : "min_count"; }

Kind kind_named(const std::string& name, const char* Spelling::* form, ErrorCode code) {
  std::vector<std::string> names;
  for (const Spelling& known : spellings) {
    if (name == known.*form) return known.kind;
    names.emplace_back(known.*form);
  }
  throw Error(code, fmt::format("there is no requirement '{}'", printable(name)),
              "the requirements are " + join(names),
              did_you_mean(name, names) + "name one of those");
}

[[noreturn]] void refuse(std::string_view text, const std::string& cause) {
  throw Error(ErrorCode::usage, fmt::format("cannot read the requirement '{}'", printable(text)),
              cause, "write it like gpu, tpu:4, tpu(4+ chips) or gpu:2,16GiB");
}

// Reads "4", "4+ chips" or "16gib". True if it was a size.
bool read_bound(std::string_view text, const std::string& bound, Requirement& requirement) {
  const std::size_t digits = std::min(bound.find_first_not_of("0123456789"), bound.size());
  const auto number = hardware::parse_unsigned(bound.substr(0, digits));
  const std::string_view word =
      trim(std::string_view(bound).substr(digits + (bound[digits] == '+' ? 1 : 0)));
  for (const Unit& unit : units) {
    if (!number || word != lower(unit.name)) continue;
    if (*number > std::numeric_limits<std::uint64_t>::max() / unit.bytes) break;
    requirement.min_memory_bytes = *number * unit.bytes;
    return true;
  }
  constexpr std::array nouns{"", "chip", "chips", "device", "devices"};
  if (!number || *number > most_devices || std::ranges::count(nouns, word) == 0) {
    refuse(text, fmt::format("'{}' is neither a count nor a size in GiB, MiB, GB, MB or bytes",
                             printable(bound)));
  }
  requirement.min_count = static_cast<std::uint32_t>(*number);
  return false;
}

}  // namespace

std::string schedule::name_of(Kind kind) { return spelling(kind).text; }

std::string schedule::size_text(std::uint64_t bytes) {
  return fmt::format("{:.1f} GiB", static_cast<double>(bytes) / (1U << 30U));
}

std::string to_string(const Requirement& requirement) {
  std::vector<std::string> bounds;
  const bool is_tpu = requirement.kind == Kind::tpu;
  if (is_tpu || requirement.min_count != 1) {
    bounds.push_back(fmt::format("{}+ {}", requirement.min_count, is_tpu ? "chips" : "devices"));
  }
  if (const std::uint64_t bytes = requirement.min_memory_bytes; bytes > 0) {
    const Unit& unit = *std::ranges::find_if(units, [&](Unit u) { return bytes % u.bytes == 0; });
    bounds.push_back(fmt::format("{}+ {}", bytes / unit.bytes, unit.name));
  }
  const std::string name = schedule::name_of(requirement.kind);
  return bounds.empty() ? name : fmt::format("{}({})", name, join(bounds));
}

Requirement parse_requirement(std::string_view text) {
  const std::string typed = lower(trim(text));
  if (typed.empty()) return {};
  if (typed.front() == '{' || typed.front() == '"') return requirement_from_json(text);
  const std::size_t split_at = typed.find_first_of("(:");
  Requirement requirement{
      kind_named(std::string(trim(typed.substr(0, split_at))), &Spelling::text, ErrorCode::usage)};
  if (split_at == std::string::npos) return requirement;

  std::string list = typed.substr(split_at + 1);
  if (typed[split_at] == '(') {
    if (!list.ends_with(')')) refuse(text, "its bracket is not closed");
    list.pop_back();
  }
  int sizes = 0;
  int counts = 0;
  for (const std::string& bound : split(list, ',')) {
    ++(read_bound(text, bound, requirement) ? sizes : counts);
  }
  if (sizes + counts == 0 || sizes > 1 || counts > 1) {
    refuse(text, "a count, a size, or one of each should follow its name");
  }
  return requirement;
}

std::string to_json(const Requirement& requirement) {
  Json bounds;
  if (requirement.kind == Kind::tpu || requirement.min_count != 1) {
    bounds[count_key(requirement.kind)] = requirement.min_count;
  }
  if (requirement.min_memory_bytes > 0) bounds["min_memory_bytes"] = requirement.min_memory_bytes;
  const char* name = spelling(requirement.kind).json;
  return dump_json(bounds.is_null() ? Json(name) : Json{{name, bounds}});
}

Requirement requirement_from_json(std::string_view json) {
  constexpr const char* origin = "the requirement";
  const Json value = parse_json(json, origin);
  if (value.is_string()) return {kind_named(value, &Spelling::json, ErrorCode::bad_config)};
  if (!value.is_object() || value.size() != 1) {
    throw Error(ErrorCode::bad_config, "cannot read the requirement",
                "expected a name or an object with one key, and found " + dump_json(value),
                R"(write it like "Gpu" or {"Tpu":{"min_chips":4}})");
  }
  Requirement requirement{kind_named(value.begin().key(), &Spelling::json, ErrorCode::bad_config)};
  const Json& bounds = value.front();
  expect_keys(bounds, {count_key(requirement.kind), "min_memory_bytes"}, origin);
  for (const auto& [key, bound] : bounds.items()) {
    const bool is_count = key == count_key(requirement.kind);
    if (!bound.is_number_unsigned() || (is_count && bound.get<std::uint64_t>() > most_devices)) {
      throw_bad_field(origin, key, is_count ? "a count" : "a number of bytes", bound);
    }
    if (is_count) {
      bound.get_to(requirement.min_count);
    } else {
      bound.get_to(requirement.min_memory_bytes);
    }
  }
  return requirement;
}

}  // namespace ortwise
