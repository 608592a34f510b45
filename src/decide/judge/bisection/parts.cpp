#include "decide/judge/bisection/parts.hpp"

#include <algorithm>

namespace ortwise::decide {
namespace {

Cuts::Edge edge_like(std::string_view name, const Tensor& tensor, bool dynamic) {
  return {name, tensor.dtype(), dynamic ? Shape(tensor.shape().size(), -1) : tensor.shape()};
}

}  // namespace

Parts::Parts(const Case& whole, Bench& bench)
    : cuts_(whole.model), inputs_(whole.inputs), bench_(bench) {}

const Value* Parts::given(std::string_view name) const {
  const auto found = std::ranges::find(inputs_, name, &Input::name);
  return found == inputs_.end() ? nullptr : &found->value;
}

const Tensor* Parts::cpu_value(std::string_view name) const {
  const auto found = cpu_values_.find(name);
  const Value* value = found == cpu_values_.end() ? given(name) : &found->second;
  return value != nullptr && value->kind() == ValueKind::tensor ? &value->tensor() : nullptr;
}

Case Parts::computing(const Cuts::Names& outputs, const Values& fed, bool dynamic) const {
  const Cuts::Cone cone =
      cuts_.cone(outputs, [&](std::string_view name) { return fed.contains(name) || given(name); });
  std::vector<Cuts::Edge> input_edges;
  Inputs inputs;
  for (const std::string_view name : cone.inputs) {
    const auto found = fed.find(name);
    const bool is_cut = found != fed.end();
    input_edges.push_back(is_cut ? edge_like(name, found->second.tensor(), dynamic)
                                 : Cuts::Edge{name});
    if (const Value* value = is_cut ? &found->second : given(name)) {
      inputs.push_back({std::string(name), *value});
    }
  }
  // ONNX's checker wants the type and rank of outputs. Their sizes may be what is wrong.
  std::vector<Cuts::Edge> output_edges;
  for (const std::string_view name : outputs) {
    const Tensor* known = cuts_.producer(name) ? cpu_value(name) : nullptr;
    output_edges.push_back(known != nullptr ? edge_like(name, *known, true) : Cuts::Edge{name});
  }
  return {cuts_.cut(input_edges, output_edges), std::move(inputs)};
}

bool Parts::learn(const Cuts::Names& names) {
  std::set<std::string_view> unknown;
  for (const std::string_view name : names) {
    if (!cpu_values_.contains(name) && given(name) == nullptr) unknown.insert(name);
  }
  if (unknown.empty()) return true;
  const Cuts::Names wanted(unknown.begin(), unknown.end());
  const Bench::Answer answer = bench_.on_cpu(computing(wanted));
  for (std::size_t i = 0; answer && i < wanted.size(); ++i) {
    cpu_values_[wanted[i]] = answer->at(i).kind() == ValueKind::tensor ? answer->at(i) : Value();
  }
  return answer.has_value();
}

std::optional<Case> Parts::alone(const Cuts::Names& outputs, const Cuts::Nodes& nodes,
                                 bool dynamic) {
  // Weights stay weights, since providers treat them differently. A sequence cannot be saved, so
  // the nodes that make it come along, and then their inputs are needed.
  const auto is_cut = [&](std::string_view name) {
    const auto from = cuts_.producer(name);
    return from && !cuts_.nodes()[*from].constant && std::ranges::count(nodes, *from) == 0 &&
           (!cpu_values_.contains(name) || cpu_value(name) != nullptr);
  };
  while (true) {
    Cuts::Names edges = cuts_.cone(outputs, is_cut).inputs;
    std::erase_if(edges, [&](std::string_view name) { return !cuts_.producer(name); });
    Cuts::Names wanted = edges;
    wanted.insert(wanted.end(), outputs.begin(), outputs.end());
    if (!learn(wanted)) return std::nullopt;
    if (!std::ranges::all_of(edges, is_cut)) continue;
    Values fed;
    for (const std::string_view name : edges) fed[name] = cpu_values_.at(name);
    return computing(outputs, fed, dynamic);
  }
}

}  // namespace ortwise::decide
