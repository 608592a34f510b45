#include "model/outline.hpp"

#include <limits>
#include <unordered_map>

#include <fmt/core.h>

namespace ortwise::model {

std::uint64_t Outline::elements(const Weight& weight) const {
  std::uint64_t count = 1;
  for (const std::int64_t size : dims(weight)) {
    if (size <= 0) return 0;
    if (__builtin_mul_overflow(count, size, &count)) {
      count = std::numeric_limits<std::uint64_t>::max();
    }
  }
  return count;
}

void Outline::add(std::vector<ValueInfo>& list, ValueInfo value) {
  constexpr std::size_t max_values = 100'000;
  if (list.size() == max_values) {
    throw Malformed(Malformed::Kind::excessive,
                    fmt::format("it has over {} inputs or outputs", max_values));
  }
  for (std::size_t i = value.shape ? value.shape->size() : 0; i > 0; --i) count_part();
  add<ValueInfo>(list, std::move(value));
}

void Outline::add(std::vector<Dimension>& shape, Dimension dimension) {
  if (shape.size() == max_rank) {
    throw Malformed(Malformed::Kind::excessive,
                    fmt::format("an input or output has over {} dimensions", max_rank));
  }
  shape.push_back(std::move(dimension));
}

void Outline::count_part() {
  // Room for about a million nodes.
  constexpr std::size_t max_parts = 6'000'000;
  if (++parts > max_parts) {
    throw Malformed(Malformed::Kind::excessive,
                    fmt::format("it has over {} nodes, names and dimensions", max_parts));
  }
}

void Outline::add_opset(std::string_view domain, std::int64_t version) {
  count_part();
  const bool is_default = plain_domain(domain).empty();
  info.opsets[std::string(is_default ? "ai.onnx" : domain)] = version;
  if (is_default) info.opset = version;
}

void check_nesting(int depth, std::string_view what) {
  if (depth > max_nesting) {
    throw Malformed(Malformed::Kind::excessive,
                    fmt::format("its {} nest deeper than {} levels", what, max_nesting));
  }
}

std::string_view plain_domain(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view() : domain;
}

DType dtype_numbered(std::int64_t number) {
  return number > 0 && number < 256 ? static_cast<DType>(number) : DType::undefined;
}

Dimension make_dimension(std::int64_t size, std::string_view name) {
  if (size >= 0) return {.size = size};
  // Paddle calls every dynamic dimension "?", without meaning that they are equal.
  return {.name = std::string(name == "?" ? "" : name)};
}

ValueInfo tensor_of(DType dtype) { return {.dtype = dtype, .type = std::string(to_string(dtype))}; }

ValueInfo sequence_of(ValueInfo item) {
  item.kind = ValueKind::sequence;
  item.type = fmt::format("sequence({})", item.type);
  item.optional = false;
  return item;
}

ValueInfo map_of(DType key, ValueInfo value) {
  value.kind = ValueKind::map;
  value.type = fmt::format("map({},{})", to_string(key), value.type);
  value.optional = false;
  return value;
}

std::map<std::string, std::size_t> count_operators(const Outline& outline) {
  std::map<std::string_view, std::unordered_map<std::string_view, std::size_t>> by_domain;
  for (const Outline::Node& node : outline.nodes) ++by_domain[node.domain][node.op];
  std::map<std::string, std::size_t> operators;
  for (const auto& [domain, counts] : by_domain) {
    for (const auto& [op, count] : counts) {
      operators[domain.empty() ? std::string(op) : fmt::format("{}.{}", domain, op)] += count;
    }
  }
  return operators;
}

}  // namespace ortwise::model
