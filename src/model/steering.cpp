#include <unordered_map>
#include <unordered_set>

#include "model/outline.hpp"

namespace ortwise::model {

std::set<std::string> find_steering_inputs(const Outline& outline) {
  if (!outline.info.operators.contains("If")) return {};
  std::unordered_multimap<std::string_view, const Outline::Node*> producers;
  std::vector<std::string_view> pending;
  // The outline does not link a function or a subgraph to its node, so anything may come from one.
  bool is_untraceable = false;
  for (const Outline::Node& node : outline.nodes) {
    is_untraceable |= node.op == "If" && node.in_function;
    if (node.in_function) continue;
    for (const std::string_view name : outline.outputs(node)) producers.emplace(name, &node);
    if (node.op == "If" && node.inputs.count > 0) pending.push_back(outline.inputs(node)[0]);
  }
  std::unordered_set<std::string_view> reached;
  while (!pending.empty()) {
    const std::string_view name = pending.back();
    pending.pop_back();
    if (name.empty() || !reached.insert(name).second) continue;
    for (auto [at, end] = producers.equal_range(name); at != end; ++at) {
      const Outline::Node& node = *at->second;
      if (node.op == "Shape" || node.op == "Size") continue;
      is_untraceable |= node.op == "If" || node.op == "Loop" || node.op == "Scan";
      const auto inputs = outline.inputs(node);
      pending.insert(pending.end(), inputs.begin(), inputs.end());
    }
  }
  std::set<std::string> names;
  for (const ValueInfo& input : outline.info.inputs) {
    if (is_untraceable || reached.contains(input.name)) names.insert(input.name);
  }
  return names;
}

}  // namespace ortwise::model
