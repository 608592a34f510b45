#include "decide/judge/coverage.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <nlohmann/json.hpp>

#include "model/model.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::decide {
namespace {

using Range = Coverage::Range;
using Sight = Coverage::Sight;

constexpr std::size_t most_steering_elements = 4;
constexpr std::size_t most_narrow_indices = 4096;
// With fewer, equal elements are no sign of made-up data.
constexpr std::size_t fewest_blank_elements = 4;

std::uint64_t size_class(std::int64_t size) {
  const auto count = static_cast<std::uint64_t>(size);
  return std::uint64_t{1} << (count == 0 ? 0 : std::min(63, 65 - std::countl_zero(count - 1)));
}

std::size_t rank_of(const Value& value) {
  return value.kind() == ValueKind::tensor ? value.tensor().shape().size() : 1;
}

std::int64_t size_of(const Value& value, std::size_t axis) {
  return value.kind() == ValueKind::tensor ? value.tensor().shape()[axis]
                                           : std::ssize(value.items());
}

// FNV-1a, which is quick on a few bytes.
std::uint64_t hash_of(std::span<const std::byte> bytes) {
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (const std::byte byte : bytes) {
    hash = (hash ^ std::to_integer<std::uint64_t>(byte)) * 0x100000001B3U;
  }
  return hash;
}

// A table may be as long as an input, and an index that fitted a longer one then does not. Gives a
// bit for each axis of the call that these integers are too large to index.
std::uint64_t axes_exceeded(const Range& range, const Inputs& inputs) {
  std::uint64_t bits = 0;
  for (const Input& other : inputs) {
    const std::uint64_t first = hash_of(std::as_bytes(std::span(other.name)));
    for (std::size_t axis = 0; axis < rank_of(other.value); ++axis) {
      const std::int64_t size = size_of(other.value, axis);
      if (range.most >= size || range.least < -size)
        bits |= std::uint64_t{1} << (first + axis) % 64;
    }
  }
  return bits;
}

template <class T>
Range scan(const Tensor& tensor) {
  T least = std::numeric_limits<T>::max();
  T most = std::numeric_limits<T>::min();
  unsigned has_zero = 0;
  for (const T number : tensor.data<T>()) {
    least = std::min(least, number);
    most = std::max(most, number);
    has_zero |= number == 0 ? 1U : 0U;
  }
  const auto clamped = [](T number) {
    return std::cmp_greater(number, INT64_MAX) ? INT64_MAX : static_cast<std::int64_t>(number);
  };
  return {clamped(least), clamped(most), has_zero != 0};
}

std::optional<std::int64_t> rows_for(const Model& model, const std::string& input) {
  const auto& limits = model.impl().index_limits;
  const auto found = limits.find(input);
  return found == limits.end() ? std::nullopt : std::optional(found->second);
}

// To the nearest number that is one less than a power of two, or the negative of one.
std::int64_t rounded(std::int64_t number, bool up) {
  if (number < 0) return -rounded(-std::max(number, -INT64_MAX), !up);
  const auto size = static_cast<std::uint64_t>(number);
  return static_cast<std::int64_t>((up ? std::bit_ceil(size + 1) : std::bit_floor(size + 1)) - 1);
}

bool has_nan(const Value& value) {
  if (value.kind() != ValueKind::tensor) return false;
  const Tensor& tensor = value.tensor();
  if (tensor.dtype() != DType::float32 || tensor.on_device()) return false;
  // Without a branch, so that it is vectorised.
  unsigned found = 0;
  for (const float number : tensor.data<float>()) found |= std::isnan(number) ? 1U : 0U;
  return found != 0;
}

template <class T, class Join>
void merge_axes(std::vector<T>& own, const std::vector<T>& other, Join join) {
  own.resize(std::max(own.size(), other.size()));
  for (std::size_t axis = 0; axis < other.size(); ++axis) own[axis] = join(own[axis], other[axis]);
}

}  // namespace

std::optional<std::uint64_t> steering_value(const Model& model, const Input& input) {
  if (input.value.kind() != ValueKind::tensor) return std::nullopt;
  const Tensor& tensor = input.value.tensor();
  if (tensor.size() == 0 || tensor.size() > most_steering_elements || tensor.on_device() ||
      tensor.dtype() == DType::string || !model.impl().steering_inputs.contains(input.name)) {
    return std::nullopt;
  }
  return hash_of(tensor.bytes());
}

const Tensor* blank_input(const Inputs& inputs) {
  const Tensor* blank = nullptr;
  for (const Input& input : inputs) {
    if (input.value.kind() != ValueKind::tensor || input.value.tensor().on_device()) return nullptr;
    const Tensor& tensor = input.value.tensor();
    if (tensor.size() > 1 && !is_constant(tensor)) return nullptr;
    if (blank == nullptr && tensor.size() >= fewest_blank_elements) blank = &tensor;
  }
  return blank;
}

void Range::include(const Range& other) {
  *this = {std::min(least, other.least), std::max(most, other.most), has_zero || other.has_zero};
}

bool Range::includes(const Range& other) const {
  return least <= other.least && other.most <= most && (has_zero || !other.has_zero);
}

Range Range::rounded_outwards() const {
  return {rounded(least, false), rounded(most, true), has_zero};
}

std::optional<Range> Coverage::range_of(const Value& value) {
  if (value.kind() != ValueKind::tensor) return std::nullopt;
  const Tensor& tensor = value.tensor();
  if (tensor.size() == 0 || tensor.on_device()) return std::nullopt;
  // So many narrow integers are pixels or sound, and not indices.
  if (element_size(tensor.dtype()) < 4 && tensor.size() > most_narrow_indices) return std::nullopt;
  switch (tensor.dtype()) {
    case DType::int8: return scan<std::int8_t>(tensor);
    case DType::uint8: return scan<std::uint8_t>(tensor);
    case DType::int16: return scan<std::int16_t>(tensor);
    case DType::uint16: return scan<std::uint16_t>(tensor);
    case DType::int32: return scan<std::int32_t>(tensor);
    case DType::uint32: return scan<std::uint32_t>(tensor);
    case DType::int64: return scan<std::int64_t>(tensor);
    case DType::uint64: return scan<std::uint64_t>(tensor);
    default: return std::nullopt;
  }
}

std::string_view Coverage::describe(Sight guard) {
  if (guard == Sight::too_small) return "a size that is too small for it";
  if (guard == Sight::nan) return "a NaN";
  return guard == Sight::wide_integer ? "an integer beyond 2^24" : "a value for another branch";
}

Sight Coverage::look(const Model& model, const Input& input, const Inputs& all,
                     const Scope& scope) const {
  static const Seen nothing;
  const auto found = inputs_.find(input.name);
  const Seen& seen = found != inputs_.end() ? found->second : nothing;
  Sight sight = found != inputs_.end() ? Sight::known : Sight::novel;
  for (std::size_t axis = 0; scope.sizes && axis < rank_of(input.value); ++axis) {
    const std::int64_t size = size_of(input.value, axis);
    if (axis < seen.least_sizes.size() && size < seen.least_sizes[axis]) return Sight::too_small;
    if (axis >= seen.size_classes.size() || (seen.size_classes[axis] & size_class(size)) == 0) {
      sight = Sight::novel;
    }
  }
  const auto steering = steering_value(model, input);
  if (steering && !seen.steering_values.contains(*steering)) {
    if (seen.keeps_to_those) return Sight::other_branch;
    if (seen.steering_values.size() < most_steering_values) sight = Sight::novel;
  }
  if (scope.nan && has_nan(input.value)) return Sight::nan;
  const auto range = scope.integers ? range_of(input.value) : std::nullopt;
  if (!range) return sight;
  const bool is_wide = range->most > widest_narrow_integer || range->least < -widest_narrow_integer;
  if (is_wide && (narrows_ || scope.wide_integers)) return Sight::wide_integer;
  const auto rows = rows_for(model, input.name);
  if (checked_range(model, input.name).includes(*range)) {
    return rows || (axes_exceeded(*range, all) & ~seen.exceeded_axes) == 0 ? sight : Sight::novel;
  }
  return rows && (range->most >= *rows || range->least < -*rows) ? Sight::suspect : Sight::novel;
}

Sight Coverage::look(const Model& model, const Inputs& inputs, const Scope& scope) const {
  Sight sight = Sight::known;
  for (const Input& input : inputs) sight = std::max(sight, look(model, input, inputs, scope));
  return sight;
}

bool Coverage::guard_new_branch(const Model& model, const Inputs& inputs) {
  bool is_guarded = false;
  for (const Input& input : inputs) {
    const auto value = steering_value(model, input);
    const auto found = inputs_.find(input.name);
    if (!value || found == inputs_.end() || is_floating(input.value.tensor().dtype())) continue;
    const auto& values = found->second.steering_values;
    if (values.empty() || values.size() >= most_steering_values || values.contains(*value))
      continue;
    is_guarded = found->second.keeps_to_those = true;
  }
  return is_guarded;
}

void Coverage::add(const Model& model, const Inputs& inputs) {
  ++calls_;
  add_integers(inputs);
  for (const Input& input : inputs) {
    Seen& seen = inputs_[input.name];
    seen.size_classes.resize(std::max(seen.size_classes.size(), rank_of(input.value)));
    for (std::size_t axis = 0; axis < rank_of(input.value); ++axis) {
      seen.size_classes[axis] |= size_class(size_of(input.value, axis));
    }
    const auto value = steering_value(model, input);
    if (value && seen.steering_values.size() < most_steering_values) {
      seen.steering_values.insert(*value);
    }
  }
}

void Coverage::add_integers(const Inputs& inputs) {
  for (const Input& input : inputs) {
    const auto range = range_of(input.value);
    if (!range) continue;
    widen(input.name, *range);
    inputs_[input.name].exceeded_axes |= axes_exceeded(*range, inputs);
  }
}

Range Coverage::checked_range(const Model& model, const std::string& input) const {
  const auto found = inputs_.find(input);
  Range range = found == inputs_.end() ? Range() : found->second.range;
  if (const auto rows = rows_for(model, input)) range.include({0, *rows - 1, true});
  return range;
}

void Coverage::merge(const Coverage& other) {
  for (const auto& [name, theirs] : other.inputs_) {
    Seen& own = inputs_[name];
    merge_axes(own.size_classes, theirs.size_classes, std::bit_or());
    merge_axes(own.least_sizes, theirs.least_sizes, std::ranges::max);
    own.range.include(theirs.range);
    own.exceeded_axes |= theirs.exceeded_axes;
    own.keeps_to_those |= theirs.keeps_to_those;
    own.steering_values.insert(theirs.steering_values.begin(), theirs.steering_values.end());
  }
  calls_ = std::max(calls_, other.calls_);
  narrows_ |= other.narrows_;
}

void Coverage::guard_sizes(const std::string& input, std::size_t axis, std::int64_t least) {
  std::vector<std::int64_t>& sizes = inputs_[input].least_sizes;
  sizes.resize(std::max(sizes.size(), axis + 1));
  sizes[axis] = std::max(sizes[axis], least);
}

void Coverage::keep_to(const Model& model, const Input& input) {
  Seen& seen = inputs_[input.name];
  seen.keeps_to_those = true;
  if (const auto value = steering_value(model, input)) seen.steering_values.insert(*value);
}

std::size_t Coverage::kinds() const {
  std::size_t count = calls_ > 0 ? 1 : 0;
  for (const auto& [name, seen] : inputs_) {
    for (const std::uint64_t classes : seen.size_classes) {
      count += static_cast<std::size_t>(std::max(1, std::popcount(classes)) - 1);
    }
    count += std::max<std::size_t>(1, seen.steering_values.size()) - 1;
  }
  return count;
}

Json Coverage::json() const {
  Json json = {{"calls", calls_}, {"narrows", narrows_}, {"inputs", Json::object()}};
  for (const auto& [name, seen] : inputs_) {
    Range range = seen.range;
    if (range.least <= range.most) {
      range = {rounded(range.least, true), rounded(range.most, false), range.has_zero};
    }
    json["inputs"][name] = {{"size_classes", seen.size_classes},
                            {"least_sizes", seen.least_sizes},
                            {"steering_values", seen.steering_values},
                            {"keeps_to_those", seen.keeps_to_those},
                            {"exceeded_axes", seen.exceeded_axes},
                            {"least", range.least},
                            {"most", range.most},
                            {"has_zero", range.has_zero}};
  }
  return json;
}

Coverage Coverage::read(const Json& json) {
  Coverage coverage;
  json.at("calls").get_to(coverage.calls_);
  json.at("narrows").get_to(coverage.narrows_);
  for (const auto& [name, item] : json.at("inputs").items()) {
    Seen& seen = coverage.inputs_[name];
    item.at("size_classes").get_to(seen.size_classes);
    item.at("least_sizes").get_to(seen.least_sizes);
    item.at("steering_values").get_to(seen.steering_values);
    item.at("keeps_to_those").get_to(seen.keeps_to_those);
    item.at("exceeded_axes").get_to(seen.exceeded_axes);
    seen.range = {item.at("least"), item.at("most"), item.at("has_zero")};
    if (seen.range.least > seen.range.most) seen.range = {};
  }
  return coverage;
}

}  // namespace ortwise::decide
