#include <algorithm>
#include <numeric>

#include "model/graph.hpp"
#include "model/one_node.hpp"
#include "model/outline.hpp"

namespace ortwise::model {
namespace {

using namespace onnx;

/// Domain and name.
using Operator = std::pair<std::string_view, std::string_view>;

Operator operator_of(Message node) {
  return {plain_domain(node.text(NodeProto::domain)), node.text(NodeProto::op_type)};
}

Operator defined_by(Message function) {
  return {plain_domain(function.text(Rewritten::function_domain)),
          function.text(Rewritten::function_name)};
}

void collect_operators(Message node, std::set<Operator>& used) {
  used.insert(operator_of(node));
  each_subgraph(node, [&](Message graph) {
    graph.each(GraphProto::node, [&](auto inner) { collect_operators(Message(inner), used); });
  });
}

void collect_names(Message graph, std::set<std::string_view>& names) {
  names.merge(names_defined_in(graph));
  graph.each(GraphProto::node, [&](std::string_view node) {
    each_subgraph(Message(node), [&](Message inner) { collect_names(inner, names); });
  });
}

std::string identity_node(std::string_view from, std::string_view to) {
  std::string node;
  add_field(node, NodeProto::input, from);
  add_field(node, NodeProto::output, to);
  add_field(node, NodeProto::op_type, "Identity");
  return node;
}

// The nodes and weights of the branch, giving the outputs of its If node.
std::string branch_body(Message node, Message branch) {
  std::string body = with_only(branch, [](Field field) {
    return field == GraphProto::node || field == GraphProto::initializer ||
           field == GraphProto::sparse_initializer || field == Rewritten::graph_value_info;
  });
  Graph::Names results;
  branch.each(GraphProto::output,
              [&](auto value) { results.push_back(Message(value).text(ValueInfoProto::name)); });
  std::size_t place = 0;
  node.each(NodeProto::output, [&](std::string_view name) {
    const std::string_view result = place < results.size() ? results[place] : name;
    ++place;
    if (!name.empty() && name != result) {
      add_field(body, GraphProto::node, identity_node(result, name));
    }
  });
  return body;
}

}  // namespace

bool Graph::calls_function(const Node& node) const {
  bool found = false;
  source_.message().each(ModelProto::functions, [&](std::string_view function) {
    found |= defined_by(Message(function)) == operator_of(node.message);
  });
  return found;
}

std::string Graph::declaration(const Edge& edge) const {
  if (edge.dtype != DType::undefined) {
    return value_proto(std::string(edge.name), edge.dtype, edge.shape);
  }
  if (const auto found = declarations_.find(edge.name); found != declarations_.end()) {
    return std::string(found->second);
  }
  // ONNX Runtime infers the type of an output.
  std::string untyped;
  add_field(untyped, ValueInfoProto::name, edge.name);
  return untyped;
}

// The model's metadata is left out, as a cut may be handed to others.
std::string Graph::model_around(std::string_view graph, const Nodes& nodes) const {
  const Message original = source_.message();
  std::string bytes = with_only(original, [](Field field) {
    return field == ModelProto::ir_version || field == ModelProto::opset_import;
  });
  add_field(bytes, ModelProto::graph, graph);

  std::set<Operator> used;
  for (const std::size_t index : nodes) collect_operators(nodes_[index].message, used);
  for (std::size_t before = 0; std::exchange(before, used.size()) < used.size();) {
    original.each(ModelProto::functions, [&](std::string_view function) {
      if (!used.contains(defined_by(Message(function)))) return;
      Message(function).each(FunctionProto::node,
                             [&](auto node) { collect_operators(Message(node), used); });
    });
  }
  original.each(ModelProto::functions, [&](std::string_view function) {
    if (used.contains(defined_by(Message(function)))) {
      add_field(bytes, ModelProto::functions, function);
    }
  });
  return bytes;
}

Model Graph::cut(const Nodes& nodes, const std::vector<Edge>& inputs,
                 const std::vector<Edge>& outputs) const {
  std::string graph;
  add_field(graph, Rewritten::graph_name, "part");
  std::set<std::string_view> settled;
  for (const Edge& input : inputs) {
    add_field(graph, GraphProto::input, declaration(input));
    settled.insert(input.name);
  }
  const auto add_weight = [&](std::string_view name) {
    const auto weight = weights_.find(name);
    if (weight == weights_.end() || !settled.insert(name).second) return;
    add_field(graph, weight->second.field, weight->second.bytes);
    // Whether a weight can be overridden decides whether it is folded.
    if (inputs_.contains(name)) add_field(graph, GraphProto::input, declarations_.at(name));
  };
  for (const Edge& output : outputs) {
    add_field(graph, GraphProto::output, declaration(output));
    add_weight(output.name);
    settled.insert(output.name);
  }
  for (const std::size_t index : nodes) {
    const Node& node = nodes_[index];
    // Exporters put stack traces there, with their authors' paths.
    add_field(graph, GraphProto::node, with_only(node.message, [](Field field) {
                return field != Rewritten::node_doc_string && field != Rewritten::node_metadata;
              }));
    std::ranges::for_each(node.inputs, add_weight);
    for (const std::string_view name : node.outputs) {
      if (settled.contains(name) || !declarations_.contains(name)) continue;
      add_field(graph, Rewritten::graph_value_info, declarations_.at(name));
    }
  }
  return Model(source_.derive(model_around(graph, nodes)));
}

std::optional<Model> Graph::with_branch(std::size_t node, bool condition) const {
  const Node& choice = nodes_.at(node);
  std::optional<Message> branch;
  choice.message.each(NodeProto::attribute, [&](std::string_view bytes) {
    if (Message(bytes).text(AttributeProto::name) == (condition ? "then_branch" : "else_branch")) {
      branch = Message(bytes).message(AttributeProto::g);
    }
  });
  if (!branch) return std::nullopt;

  std::string graph;
  source_.message().each(ModelProto::graph, [&](std::string_view old) {
    graph += with_only(Message(old), [](Field field) { return field != GraphProto::node; });
  });
  std::set<std::string_view> taken = names_defined_in(Message(graph));
  const std::string body = branch_body(choice.message, *branch);
  std::string nodes;
  for (const Node& other : nodes_) {
    if (&other == &choice) continue;
    add_field(nodes, GraphProto::node, other.message.bytes());
  }
  collect_names(Message(nodes), taken);
  // Sibling subgraphs may use the same names, which one graph may not.
  const auto clashes = [&](std::string_view name) { return taken.contains(name); };
  if (std::ranges::any_of(names_defined_in(Message(body)), clashes)) return std::nullopt;

  Nodes all(nodes_.size());
  std::iota(all.begin(), all.end(), 0);
  return Model(source_.derive(model_around(graph + nodes + body, all)));
}

}  // namespace ortwise::model
