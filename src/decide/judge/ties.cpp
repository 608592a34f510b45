#include "decide/judge/ties.hpp"

#include <algorithm>
#include <cmath>

#include "support/base/tensors.hpp"

namespace ortwise::decide {
namespace {

// A dozen runs do not meet every order into which several tied rows can fall.
constexpr double reach = 2;

using Others = std::vector<const Value*>;

bool is_alike(const Value& a, const Value& b) {
  if (a.kind() != b.kind() || a.items().size() != b.items().size()) return false;
  return a.kind() != ValueKind::tensor ||
         (a.tensor().dtype() == b.tensor().dtype() && a.tensor().shape() == b.tensor().shape());
}

bool has_excused_sizes(const Value& reference, const Value& answer, const Others& nudged) {
  if (reference.kind() != answer.kind()) return false;
  if (reference.kind() != ValueKind::tensor) return true;
  const Shape& want = reference.tensor().shape();
  const Shape& got = answer.tensor().shape();
  if (want.size() != got.size() || reference.tensor().dtype() != answer.tensor().dtype()) {
    return false;
  }
  for (std::size_t axis = 0; axis < want.size(); ++axis) {
    std::int64_t moved = 0;
    for (const Value* other : nudged) {
      const Shape& shape = other->tensor().shape();
      if (shape.size() == want.size()) moved = std::max(moved, std::abs(shape[axis] - want[axis]));
    }
    if (static_cast<double>(std::abs(got[axis] - want[axis])) >
        reach * static_cast<double>(moved)) {
      return false;
    }
  }
  return true;
}

bool is_excused(const Tensor& reference, const Tensor& answer, const Tensor& unnudged,
                const Others& nudged, std::size_t i) {
  const bool is_number = is_floating(answer.dtype()) || is_integer(answer.dtype());
  return std::ranges::any_of(nudged, [&](const Value* value) {
    const Tensor& other = value->tensor();
    if (is_same_element(other, unnudged, i)) return false;
    if (is_same_element(other, answer, i) || is_same_element(unnudged, answer, i)) return true;
    if (!is_number) return false;
    const double moved = std::abs(element_at(other, i) - element_at(unnudged, i));
    return std::isfinite(moved) &&
           std::abs(element_at(answer, i) - element_at(reference, i)) <= reach * moved;
  });
}

class Settler {
 public:
  Value settle(const Value& reference, const Value& answer, const Value& unnudged,
               const Others& nudged) {
    const auto keeps_sizes = [&](const Value* other) { return is_alike(*other, reference); };
    if (!keeps_sizes(&unnudged) || !std::ranges::all_of(nudged, keeps_sizes)) {
      Others all = nudged;
      all.push_back(&unnudged);
      if (!has_excused_sizes(reference, answer, all)) return answer;
      is_mostly_excused = true;
      return reference;
    }
    if (!is_alike(reference, answer) || reference.kind() == ValueKind::none) return answer;
    if (reference.kind() == ValueKind::tensor) {
      return settle(reference.tensor(), answer.tensor(), unnudged.tensor(), nudged);
    }
    std::vector<Value> items;
    for (std::size_t i = 0; i < answer.items().size(); ++i) {
      Others inner;
      for (const Value* other : nudged) inner.push_back(&other->items()[i]);
      items.push_back(settle(reference.items()[i], answer.items()[i], unnudged.items()[i], inner));
    }
    return reference.kind() == ValueKind::map ? Value::map(items[0].tensor(), items[1].tensor())
                                              : Value::sequence(std::move(items));
  }

  bool is_mostly_excused = false;

 private:
  Tensor settle(const Tensor& reference, const Tensor& answer, const Tensor& unnudged,
                const Others& nudged) {
    Tensor settled = answer.clone();
    std::size_t excused = 0;
    for (std::size_t i = 0; i < answer.size(); ++i) {
      if (is_same_element(reference, answer, i)) continue;
      if (!is_excused(reference, answer, unnudged, nudged, i)) continue;
      copy_element(reference, settled, i);
      // A float's last digits, which a TopK passes on, are no tie.
      const bool is_close = is_floating(answer.dtype()) &&
                            std::abs(element_at(answer, i) - element_at(reference, i)) <=
                                usual_tolerance * std::abs(element_at(reference, i));
      excused += is_close ? 0U : 1U;
    }
    is_mostly_excused |= 2 * excused > answer.size();
    return settled;
  }
};

}  // namespace

Settled settle_ties(const Answer& reference, const Answer& answer, const Answer& unnudged,
                    const std::vector<Answer>& nudged) {
  if (nudged.empty()) return {answer};
  Settler settler;
  Answer settled;
  for (std::size_t i = 0; i < answer.size(); ++i) {
    Others others;
    for (const Answer& other : nudged) others.push_back(&other.at(i));
    settled.push_back(settler.settle(reference.at(i), answer[i], unnudged.at(i), others));
  }
  return {std::move(settled), settler.is_mostly_excused};
}

}  // namespace ortwise::decide
