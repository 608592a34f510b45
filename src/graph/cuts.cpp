#include "graph/cuts.hpp"

#include <algorithm>
#include <set>

#include "model/model.hpp"

namespace ortwise::graph {
namespace {

Cuts::Names names_of(const std::vector<Value*>& values) {
  Cuts::Names names;
  for (const Value* value : values) {
    if (value != nullptr) names.emplace_back(value->name);
  }
  return names;
}

// Dropping one may leave another unused.
void drop_unused_functions(Document& document) {
  for (std::size_t dropped = 1; dropped > 0;) {
    std::set<std::pair<std::string, std::string>> called;
    document.each_graph([&](const Graph& graph) {
      for (const Node* node : graph.nodes()) called.emplace(node->domain, node->op);
    });
    dropped = document.functions.remove_if(
        [&](const Function& one) { return !called.contains({one.domain, one.name}); });
  }
}

// What a sidecar says of the whole need not hold for a part.
Model part_from(Document& document) {
  drop_unused_functions(document);
  document.rest.clear();
  document.main().name = "part";
  document.main().rest.clear();
  // Exporters put stack traces there, with their authors' paths.
  document.each_graph([](const Graph& graph) {
    for (Node* node : graph.nodes()) node->notes.clear();
  });
  return Model(document.to_impl(Document::Sidecar::drop));
}

// Sibling subgraphs may use the same names, which one graph may not.
void rename_clashes(Document& document, const Node& choice, Graph& branch) {
  std::set<std::string> values;
  std::set<std::string> nodes;
  document.each_graph([&](const Graph& graph) {
    if (graph.holder() == &choice) return;
    for (const Value* value : graph.values()) values.insert(value->name);
    for (const Node* node : graph.nodes()) nodes.insert(node->name);
  });
  for (Value* value : branch.values()) {
    if (values.contains(value->name)) branch.rename(value, value->name + "_inner");
  }
  for (Node* node : branch.nodes()) {
    if (nodes.contains(node->name)) node->name.clear();
  }
}

}  // namespace

Cuts::Cuts(Model model)
    : model_(std::move(model)), document_(model_), outputs_(names_of(document_.main().outputs())) {
  const auto is_constant = [&](std::string_view name) {
    const auto from = producer(name);
    return from ? nodes_[*from].constant : is_weight(name);
  };
  const auto is_result = [](const Value* value) { return value != nullptr && value->is_output; };
  for (const Node* node : document_.main().nodes()) {
    Step step{node, names_of(node->reads()), names_of(node->outputs)};
    step.constant = std::ranges::all_of(step.inputs, is_constant) &&
                    std::ranges::none_of(node->outputs, is_result);
    for (const std::string_view name : step.outputs) producers_[name] = nodes_.size();
    nodes_.push_back(std::move(step));
  }
}

bool Cuts::is_weight(std::string_view name) const {
  const Value* value = document_.main().find(name);
  return value != nullptr && (value->weight || !value->encoded_sparse.empty());
}

std::optional<std::size_t> Cuts::producer(std::string_view value) const {
  const auto found = producers_.find(value);
  return found == producers_.end() ? std::nullopt : std::optional(found->second);
}

bool Cuts::calls_function(const Step& step) const {
  return std::ranges::any_of(document_.functions, [&](const Function& function) {
    return step.node->is(function.name, function.domain);
  });
}

Cuts::Names Cuts::edges_of(const Step& step) const {
  Names names;
  for (const std::string_view name : step.inputs) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  std::ranges::copy_if(step.outputs, std::back_inserter(names),
                       [&](auto name) { return document_.main().find(name)->is_used(); });
  return names;
}

const Weight* Cuts::weight(std::string_view name) const {
  const Value* value = document_.main().find(name);
  return value != nullptr && value->weight ? &*value->weight : nullptr;
}

Cuts::Cone Cuts::cone(const Names& outputs,
                      const std::function<bool(std::string_view)>& is_fed) const {
  std::set<std::size_t> taken;
  std::set<std::string_view> fed;
  for (Names pending = outputs; !pending.empty();) {
    const std::string_view name = pending.back();
    pending.pop_back();
    const auto from = producer(name);
    if (is_fed(name) || (!from && !is_weight(name))) {
      fed.insert(name);
    } else if (from && taken.insert(*from).second) {
      pending.insert(pending.end(), nodes_[*from].inputs.begin(), nodes_[*from].inputs.end());
    }
  }
  // A node that is needed for one of its outputs gives the others too.
  std::erase_if(fed, [&](auto name) { return producer(name) && taken.contains(*producer(name)); });
  return {{taken.begin(), taken.end()}, {fed.begin(), fed.end()}};
}

Model Cuts::cut(const std::vector<Edge>& inputs, const std::vector<Edge>& outputs) const {
  Document document(model_);
  Graph& graph = document.main();
  const auto declared = [&](const std::vector<Edge>& edges) {
    std::vector<Value*> values;
    for (const Edge& edge : edges) {
      Value* value = values.emplace_back(graph.find(edge.name));
      if (edge.dtype == DType::undefined) continue;
      value->dtype = edge.dtype;
      value->shape = dimensions(edge.shape);
    }
    return values;
  };
  const std::vector<Value*> given = declared(outputs);
  std::vector<Value*> taken = declared(inputs);
  graph.set_outputs(given);
  for (Value* input : taken) graph.make_input(input);
  graph.remove_unused();
  // Whether a weight can be overridden decides whether it is folded.
  std::ranges::copy_if(graph.inputs(), std::back_inserter(taken), [&](const Value* input) {
    return input->is_used() && (input->weight || !input->encoded_sparse.empty());
  });
  graph.set_inputs(std::move(taken));
  return part_from(document);
}

std::optional<Model> Cuts::with_branch(std::size_t node, bool condition) const {
  Document document(model_);
  Node& choice = *document.main().nodes().at(node);
  const auto branch =
      choice.get<std::shared_ptr<Graph>>(condition ? "then_branch" : "else_branch", {});
  if (!branch || !branch->inputs().empty()) return std::nullopt;
  rename_clashes(document, choice, *branch);
  document.main().inline_branch(choice, *branch);
  return part_from(document);
}

}  // namespace ortwise::graph
