#include "decide/judge/bisection/reduction.hpp"

#include <algorithm>
#include <bit>

#include <fmt/core.h>

#include "decide/judge/bisection/parts.hpp"
#include "support/base/tensors.hpp"
#include "support/base/text.hpp"

namespace ortwise::decide {
namespace {

// More nodes than this are not one fused kernel.
constexpr std::size_t most_fused = 12;

// A node need not have a name, but the name of its output is unique.
std::string label(const Cuts::Step& node) {
  return printable(node.name().empty()
                       ? fmt::format("the {} node that gives '{}'", node.op(), node.outputs.at(0))
                       : fmt::format("the {} node '{}'", node.op(), node.name()));
}

std::string inputs_text(const Case& test) {
  std::vector<std::string> parts;
  for (const Input& input : test.inputs) {
    if (input.value.kind() != ValueKind::tensor) continue;
    const Tensor& tensor = input.value.tensor();
    parts.push_back(std::string(to_string(tensor.dtype())) + shape_text(tensor.shape()));
  }
  return parts.empty() ? "its constants" : join(parts);
}

class Search {
 public:
  Search(const Fault& whole, Bench& bench)
      : whole_(whole), bench_(bench), parts_(whole.shown_by, bench), cuts_(parts_.cuts()) {}

  Reduction run() {
    Reduction result{whole_};
    // Even the whole is cut out, which sorts its nodes and drops its metadata.
    result.smallest.shown_by = parts_.computing(cuts_.outputs());
    const Suspects suspects = bisect(parts_, whole_, bench_);
    if (suspects.nodes.empty()) return result;
    std::size_t culprit = suspects.nodes.back();
    bool in_time = suspects.settled;
    bool at_node = false;
    try {
      if (in_time) at_node = isolate(suspects.nodes, culprit);
      if (auto inner = at_node ? enter_branch(culprit) : std::nullopt) return std::move(*inner);
      if (in_time && !at_node) follow(culprit);
    } catch (const OutOfTime&) {
      in_time = false;
    }
    if (best_) result.smallest = best_->fault;
    if (suspects.nodes.size() == 1 || at_node) {
      result.node = label(cuts_.nodes()[culprit]);
      result.output = cuts_.nodes()[culprit].outputs.at(0);
      if (in_time) explain(culprit, at_node, result.notes);
    } else {
      result.notes.push_back(fmt::format("it goes wrong among the {} nodes from {} to {}",
                                         suspects.nodes.size(),
                                         label(cuts_.nodes()[suspects.nodes.front()]),
                                         label(cuts_.nodes()[suspects.nodes.back()])));
    }
    if (!in_time)
      result.notes.emplace_back(
          "the search ran out of time; with --reduce, it has --compile-limit");
    return result;
  }

 private:
  // Only those that are used: an unused output can keep a node off a provider.
  [[nodiscard]] Cuts::Names results_of(std::size_t node) const {
    Cuts::Names names = cuts_.nodes()[node].outputs;
    std::erase_if(names, [&](std::string_view name) {
      const auto reads = [&](const Cuts::Step& other) {
        return std::ranges::count(other.inputs, name) > 0;
      };
      return std::ranges::count(cuts_.outputs(), name) == 0 &&
             std::ranges::none_of(cuts_.nodes(), reads);
    });
    return names;
  }

  bool isolate(const Cuts::Nodes& suspects, std::size_t& culprit) {
    for (const std::size_t node : suspects) {
      shrink(parts_, results_of(node), bench_, best_);
      if (!best_) continue;
      culprit = node;
      return true;
    }
    return false;
  }

  // For an error that is too small to see until later nodes have magnified it: goes ever further
  // down from the node until it shows.
  void follow(std::size_t culprit) {
    const Cuts::Nodes needed = cuts_.cone(cuts_.outputs(), [](auto) { return false; }).nodes;
    std::set<std::size_t> reached{culprit};
    for (const std::size_t node : needed) {
      const auto is_reached = [&](std::string_view name) {
        return cuts_.producer(name) && reached.contains(*cuts_.producer(name));
      };
      if (std::ranges::none_of(cuts_.nodes()[node].inputs, is_reached)) continue;
      reached.insert(node);
      if (!std::has_single_bit(reached.size())) continue;
      const Cuts::Names results = results_of(node);
      if (!bench_.fault_in(parts_.computing(results))) continue;
      shrink(parts_, results, bench_, best_);
      if (best_) return;
    }
    shrink(parts_, cuts_.outputs(), bench_, best_);
  }

  // The branch that was taken becomes a model of its own, and is searched in the same way.
  std::optional<Reduction> enter_branch(std::size_t culprit) {
    const Cuts::Step& node = cuts_.nodes()[culprit];
    if (node.op() != "If" || !node.has_subgraph() || !parts_.learn({node.inputs.at(0)})) return {};
    const Tensor* condition = parts_.cpu_value(node.inputs[0]);
    if (condition == nullptr || condition->size() != 1) return {};
    const bool taken = element_at(*condition, 0) != 0;
    const Case& outer = best_->fault.shown_by;
    const Cuts piece(outer.model);
    const auto place = piece.producer(node.outputs.at(0));
    const auto flat = place ? piece.with_branch(*place, taken) : std::nullopt;
    const auto fault = flat ? bench_.fault_in({*flat, outer.inputs}) : std::nullopt;
    if (!fault) return {};
    Reduction inner = Search(*fault, bench_).run();
    inner.notes.push_back(
        fmt::format("it lies in the {} branch of {}", taken ? "then" : "else", label(node)));
    return inner;
  }

  void explain(std::size_t culprit, bool at_node, std::vector<std::string>& notes) const {
    const Cuts::Step& node = cuts_.nodes()[culprit];
    const std::size_t count = best_ ? best_->nodes.size() : 0;
    if (!at_node) {
      notes.emplace_back(
          "its output passes for the CPU's, and the error shows only in later nodes");
    } else if (count == 1) {
      notes.push_back(fmt::format("it is wrong by itself on {}: {}",
                                  inputs_text(best_->fault.shown_by), best_->fault.objection));
    } else if (count <= most_fused) {
      std::vector<std::string> operators;
      for (const std::size_t index : best_->nodes)
        operators.emplace_back(cuts_.nodes()[index].op());
      notes.push_back(fmt::format("it takes {} nodes together ({}), which may be fused: {}", count,
                                  join(operators), best_->fault.objection));
    } else {
      notes.push_back(fmt::format("it is right by itself; the error takes {} nodes to build up: {}",
                                  count, best_->fault.objection));
    }
    if (best_ && best_->needs_dynamic_shapes) {
      notes.emplace_back("the fault shows only while the shapes are dynamic");
    }
    if (node.has_subgraph()) notes.emplace_back("the search does not go into its subgraph");
    if (cuts_.calls_function(node)) {
      notes.emplace_back("it calls a function; run onnx.inliner on the model to search inside");
    }
  }

  const Fault& whole_;
  Bench& bench_;
  Parts parts_;
  const Cuts& cuts_;
  std::optional<Piece> best_;
};

}  // namespace

Reduction reduce(const Fault& whole, Bench& bench) { return Search(whole, bench).run(); }

}  // namespace ortwise::decide
