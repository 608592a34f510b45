#include <algorithm>

#include "decide/judge/bisection/parts.hpp"

namespace ortwise::decide {
namespace {

// Up to this many nodes, each is tried for whether it is needed.
constexpr std::size_t few = 32;

// The nodes that the outputs depend on, nearest first.
Cuts::Nodes ancestry(const Cuts& cuts, const Cuts::Names& outputs) {
  Cuts::Nodes nodes;
  std::set<std::size_t> seen;
  const auto visit = [&](const Cuts::Names& names) {
    for (const std::string_view name : names) {
      const auto from = cuts.producer(name);
      if (from && !cuts.nodes()[*from].constant && seen.insert(*from).second) {
        nodes.push_back(*from);
      }
    }
  };
  visit(outputs);
  for (std::size_t next = 0; next < nodes.size();) visit(cuts.nodes()[nodes[next++]].inputs);
  return nodes;
}

class Shrinker {
 public:
  Shrinker(Parts& parts, const Cuts::Names& outputs, Bench& bench, std::optional<Piece>& best)
      : parts_(parts),
        cuts_(parts.cuts()),
        outputs_(outputs),
        bench_(bench),
        best_(best),
        nearest_(ancestry(cuts_, outputs)) {}

  void run() {
    const auto least = static_cast<std::size_t>(
        std::ranges::count_if(nearest_, [&](std::size_t node) { return gives_an_output(node); }));
    if (least == 0) return;
    // Doubles until the fault shows, and then halves the difference.
    std::size_t too_few = least - 1;
    std::size_t enough = least;
    while (!shows_with_nearest(enough)) {
      if (enough == nearest_.size()) return;
      too_few = std::exchange(enough, std::min(2 * enough, nearest_.size()));
    }
    while (enough - too_few > 1) {
      const std::size_t middle = (too_few + enough) / 2;
      (shows_with_nearest(middle) ? enough : too_few) = middle;
    }
    if (enough > few) return;
    for (std::size_t place = enough - 1; place-- > least;) {
      Cuts::Nodes fewer = best_->nodes;
      if (std::erase(fewer, nearest_[place]) > 0) shows(fewer, best_->needs_dynamic_shapes);
    }
  }

 private:
  [[nodiscard]] bool gives_an_output(std::size_t node) const {
    return std::ranges::any_of(outputs_, [&](auto name) { return cuts_.producer(name) == node; });
  }

  bool shows_with_nearest(std::size_t count) {
    const Cuts::Nodes nodes(nearest_.begin(),
                            nearest_.begin() + static_cast<std::ptrdiff_t>(count));
    // One run of the CPU then serves every smaller piece.
    if (count <= few) {
      Cuts::Names names = outputs_;
      for (const std::size_t node : nodes) {
        std::ranges::copy_if(cuts_.nodes()[node].inputs, std::back_inserter(names), [&](auto name) {
          return cuts_.producer(name) && !cuts_.nodes()[*cuts_.producer(name)].constant;
        });
      }
      parts_.learn(names);
    }
    const bool may_differ = !cuts_.model().info().static_shapes && count < nearest_.size();
    return shows(nodes, false) || (may_differ && shows(nodes, true));
  }

  bool shows(const Cuts::Nodes& nodes, bool dynamic) {
    const std::optional<Case> test = parts_.alone(outputs_, nodes, dynamic);
    auto fault = test ? bench_.fault_in(*test) : std::nullopt;
    if (!fault) return false;
    const auto is_fed = [&](std::string_view name) {
      return std::ranges::count(test->inputs, name, &Input::name) > 0;
    };
    Cuts::Nodes used = cuts_.cone(outputs_, is_fed).nodes;
    std::erase_if(used, [&](std::size_t node) { return cuts_.nodes()[node].constant; });
    best_ = Piece{std::move(*fault), std::move(used), dynamic};
    return true;
  }

  Parts& parts_;
  const Cuts& cuts_;
  const Cuts::Names& outputs_;
  Bench& bench_;
  std::optional<Piece>& best_;
  Cuts::Nodes nearest_;
};

}  // namespace

void shrink(Parts& parts, const Cuts::Names& outputs, Bench& bench, std::optional<Piece>& best) {
  Shrinker(parts, outputs, bench, best).run();
}

}  // namespace ortwise::decide
