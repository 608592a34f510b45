#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "decide/judge/bisection/parts.hpp"
#include "support/base/log.hpp"

namespace ortwise::decide {
namespace {

// Comparing the values in the middle of a model raises false alarms: a mask may be -inf for
// -3e38, and a value near zero is mostly noise. So the provider runs the nodes before a cut, the
// CPU runs the rest from the provider's values, and the model's own outputs are judged. Only the
// values that cross the cut become outputs, which leaves the fusions before it as they were.
class Bisection {
 public:
  Bisection(const Parts& parts, const Fault& fault, Bench& bench)
      : parts_(parts), cuts_(parts.cuts()), fault_(fault), bench_(bench) {
    order_ = cuts_.cone(cuts_.outputs(), [](std::string_view) { return false; }).nodes;
    std::erase_if(order_, [&](std::size_t node) { return cuts_.nodes()[node].constant; });
  }

  Suspects run() {
    if (order_.empty()) return {};
    // Cuts, by the number of nodes before them. The first is known to be right, the last wrong.
    std::vector<std::size_t> cuts(order_.size() + 1);
    std::iota(cuts.begin(), cuts.end(), 0);
    bool settled = true;
    try {
      while (cuts.size() > 2) {
        const auto middle = cuts.begin() + std::ssize(cuts) / 2;
        const std::optional<bool> wrong = is_wrong_by(*middle);
        log(LogLevel::debug, fmt::format("the first {} of {} nodes are {}", *middle, order_.size(),
                                         wrong ? (*wrong ? "wrong" : "right") : "refused"));
        if (!wrong) {
          cuts.erase(middle);
        } else if (*wrong) {
          cuts.erase(middle + 1, cuts.end());
        } else {
          cuts.erase(cuts.begin(), middle);
        }
      }
    } catch (const OutOfTime&) {
      settled = false;
    }
    const auto range = std::span(order_).subspan(cuts.front(), cuts.back() - cuts.front());
    return {{range.begin(), range.end()}, settled};
  }

 private:
  [[nodiscard]] Cuts::Names crossing(std::size_t count) const {
    std::set<std::string_view> read_later(cuts_.outputs().begin(), cuts_.outputs().end());
    for (const std::size_t node : std::span(order_).subspan(count)) {
      read_later.insert(cuts_.nodes()[node].inputs.begin(), cuts_.nodes()[node].inputs.end());
    }
    Cuts::Names names;
    for (const std::size_t node : std::span(order_).first(count)) {
      std::ranges::copy_if(cuts_.nodes()[node].outputs, std::back_inserter(names),
                           [&](std::string_view name) { return read_later.contains(name); });
    }
    return names;
  }

  // Unset if this cut cannot tell.
  std::optional<bool> is_wrong_by(std::size_t count) {
    const Cuts::Names names = crossing(count);
    const Case front = parts_.computing(names);
    const Bench::Answer values = bench_.on_provider(front);
    if (bench_.seeks_failures()) {
      return values || bench_.on_cpu(front) ? std::optional(!values) : std::nullopt;
    }
    if (!values) return std::nullopt;
    if (const Bench::Answer answer = finish(names, *values)) {
      return bench_.objection(fault_, *answer).has_value();
    }
    // Values that the rest refuses are wrong, unless it refuses the CPU's own too.
    const Bench::Answer right = bench_.on_cpu(front);
    return right && finish(names, *right) ? std::optional(true) : std::nullopt;
  }

  // The CPU makes again what is not a tensor.
  Bench::Answer finish(const Cuts::Names& names, const std::vector<Value>& values) {
    Values fed;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (values.at(i).kind() == ValueKind::tensor) fed[names[i]] = values[i];
    }
    Cuts::Names missing = cuts_.outputs();
    std::erase_if(missing, [&](std::string_view name) { return fed.contains(name); });
    if (!missing.empty()) {
      const Bench::Answer rest = bench_.on_cpu(parts_.computing(missing, fed));
      if (!rest) return std::nullopt;
      for (std::size_t i = 0; i < missing.size(); ++i) fed[missing[i]] = rest->at(i);
    }
    std::vector<Value> answer;
    for (const std::string_view name : cuts_.outputs()) answer.push_back(fed.at(name));
    return answer;
  }

  const Parts& parts_;
  const Cuts& cuts_;
  const Fault& fault_;
  Bench& bench_;
  Cuts::Nodes order_;
};

}  // namespace

Suspects bisect(const Parts& parts, const Fault& fault, Bench& bench) {
  return Bisection(parts, fault, bench).run();
}

}  // namespace ortwise::decide
