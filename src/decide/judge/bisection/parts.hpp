#pragma once

#include <map>
#include <set>
#include <string_view>

#include "decide/judge/bisection/bench.hpp"
#include "graph/cuts.hpp"

namespace ortwise::decide {

using graph::Cuts;
/// Tensors by the name that they have in the graph.
using Values = std::map<std::string_view, Value>;

/// Cuts cases out of one case.
class Parts {
 public:
  Parts(const Case& whole, Bench& bench);

  [[nodiscard]] const Cuts& cuts() const { return cuts_; }

  /// What computes `outputs` from the whole's inputs and `fed`. With `dynamic`, the fed values are
  /// declared without their sizes.
  [[nodiscard]] Case computing(const Cuts::Names& outputs, const Values& fed = {},
                               bool dynamic = false) const;

  /// What computes `outputs` with these nodes, and is fed the CPU's values for the others. Unset if
  /// the CPU cannot give them.
  [[nodiscard]] std::optional<Case> alone(const Cuts::Names& outputs, const Cuts::Nodes& nodes,
                                          bool dynamic);

  /// Has the CPU compute those of these values that it has not yet. False if it cannot.
  bool learn(const Cuts::Names& names);
  /// Null unless it has been learnt, and is a tensor.
  [[nodiscard]] const Tensor* cpu_value(std::string_view name) const;

 private:
  [[nodiscard]] const Value* given(std::string_view name) const;

  Cuts cuts_;
  Inputs inputs_;
  Bench& bench_;
  /// Without a value for one that is not a tensor.
  Values cpu_values_;
};

/// The nodes between which the answer goes wrong.
struct Suspects {
  /// Mostly one. There are more when the provider refuses the cuts between them.
  Cuts::Nodes nodes;
  /// False if the time ran out first.
  bool settled = true;
};

/// Finds the first node that spoils the fault's answer when the provider runs it.
[[nodiscard]] Suspects bisect(const Parts& parts, const Fault& fault, Bench& bench);

/// A few nodes that are wrong by themselves.
struct Piece {
  Fault fault;
  /// Without those that only make constants.
  Cuts::Nodes nodes;
  /// The fault went when the sizes of its inputs were declared.
  bool needs_dynamic_shapes = false;
};

/// Looks for the fewest nodes before `outputs` that show a fault in them. `best` is set at each
/// improvement, so that it holds something when the time runs out.
void shrink(Parts& parts, const Cuts::Names& outputs, Bench& bench, std::optional<Piece>& best);

}  // namespace ortwise::decide
