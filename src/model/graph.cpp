#include "model/graph.hpp"

#include <algorithm>
#include <queue>
#include <unordered_set>

namespace ortwise::model {
namespace {

using namespace onnx;

std::string_view sparse_name(std::string_view tensor) {
  return Message(tensor).message(SparseTensorProto::values).text(TensorProto::name);
}

// The reader has bounded the depth of subgraphs.
Graph::Names values_read_by(Message node) {
  Graph::Names names;
  node.each(NodeProto::input, [&](std::string_view name) {
    if (!name.empty()) names.push_back(name);
  });
  each_subgraph(node, [&](Message graph) {
    std::set<std::string_view> seen = names_defined_in(graph);
    const auto read = [&](std::string_view name) {
      if (seen.insert(name).second) names.push_back(name);
    };
    graph.each(GraphProto::node, [&](std::string_view inner) {
      std::ranges::for_each(values_read_by(Message(inner)), read);
    });
    graph.each(GraphProto::output,
               [&](std::string_view output) { read(Message(output).text(ValueInfoProto::name)); });
  });
  return names;
}

Graph::Node read_node(Message message) {
  Graph::Node node{.message = message, .inputs = values_read_by(message)};
  message.each(NodeProto::output, [&](std::string_view name) {
    if (!name.empty()) node.outputs.push_back(name);
  });
  each_subgraph(message, [&](Message) { node.has_subgraph = true; });
  return node;
}

}  // namespace

void each_subgraph(Message node, const std::function<void(Message)>& use) {
  node.each(NodeProto::attribute, [&](std::string_view attribute) {
    for (const Field field : {AttributeProto::g, AttributeProto::graphs}) {
      Message(attribute).each(field, [&](std::string_view graph) { use(Message(graph)); });
    }
  });
}

std::set<std::string_view> names_defined_in(Message graph) {
  std::set<std::string_view> names;
  const auto add = [&](std::string_view name) {
    if (!name.empty()) names.insert(name);
  };
  graph.each(GraphProto::input,
             [&](auto input) { add(Message(input).text(ValueInfoProto::name)); });
  graph.each(GraphProto::initializer,
             [&](auto tensor) { add(Message(tensor).text(TensorProto::name)); });
  graph.each(GraphProto::sparse_initializer, [&](auto tensor) { add(sparse_name(tensor)); });
  graph.each(GraphProto::node, [&](auto node) { Message(node).each(NodeProto::output, add); });
  return names;
}

Graph::Graph(Model model) : source_(std::move(model)) {
  source_.message().each(ModelProto::graph, [&](std::string_view graph) { read(Message(graph)); });
  sort_nodes();
  mark_constants();
}

void Graph::read(Message graph) {
  const auto declare = [&](std::string_view value) {
    const std::string_view name = Message(value).text(ValueInfoProto::name);
    declarations_[name] = value;
    return name;
  };
  graph.each(Rewritten::graph_value_info, declare);
  graph.each(GraphProto::output, [&](auto value) { outputs_.push_back(declare(value)); });
  graph.each(GraphProto::input, [&](auto value) { inputs_.insert(declare(value)); });
  graph.each(GraphProto::initializer, [&](std::string_view tensor) {
    weights_[Message(tensor).text(TensorProto::name)] = {GraphProto::initializer, tensor};
  });
  graph.each(GraphProto::sparse_initializer, [&](std::string_view tensor) {
    weights_[sparse_name(tensor)] = {GraphProto::sparse_initializer, tensor};
  });
  graph.each(GraphProto::node, [&](std::string_view node) {
    nodes_.push_back(read_node(Message(node)));
    for (const std::string_view name : nodes_.back().outputs) producers_[name] = nodes_.size() - 1;
  });
}

// ONNX demands this order, but ONNX Runtime does not. Nodes in a cycle are dropped.
void Graph::sort_nodes() {
  std::vector<std::size_t> waiting(nodes_.size());
  std::vector<Nodes> readers(nodes_.size());
  std::priority_queue<std::size_t, Nodes, std::greater<>> ready;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    for (const std::string_view name : nodes_[i].inputs) {
      const auto from = producer(name);
      if (!from) continue;
      readers[*from].push_back(i);
      ++waiting[i];
    }
    if (waiting[i] == 0) ready.push(i);
  }
  producers_.clear();
  std::vector<Node> sorted;
  while (!ready.empty()) {
    const std::size_t next = ready.top();
    ready.pop();
    for (const std::string_view name : nodes_[next].outputs) producers_[name] = sorted.size();
    sorted.push_back(std::move(nodes_[next]));
    for (const std::size_t reader : readers[next]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  nodes_ = std::move(sorted);
}

void Graph::mark_constants() {
  const std::unordered_set<std::string_view> results(outputs_.begin(), outputs_.end());
  const auto is_constant = [&](std::string_view name) {
    const auto from = producer(name);
    return from ? nodes_[*from].constant : weights_.contains(name);
  };
  for (Node& node : nodes_) {
    node.constant = std::ranges::all_of(node.inputs, is_constant) &&
                    std::ranges::none_of(node.outputs, [&](auto n) { return results.contains(n); });
  }
}

std::optional<std::size_t> Graph::producer(std::string_view value) const {
  const auto found = producers_.find(value);
  return found == producers_.end() ? std::nullopt : std::optional(found->second);
}

Graph::Cone Graph::cone(const Names& outputs,
                        const std::function<bool(std::string_view)>& is_fed) const {
  std::set<std::size_t> taken;
  std::set<std::string_view> fed;
  for (Names pending = outputs; !pending.empty();) {
    const std::string_view name = pending.back();
    pending.pop_back();
    const auto from = producer(name);
    if (is_fed(name) || (!from && !weights_.contains(name))) {
      fed.insert(name);
    } else if (from && taken.insert(*from).second) {
      pending.insert(pending.end(), nodes_[*from].inputs.begin(), nodes_[*from].inputs.end());
    }
  }
  // A node that is needed for one of its outputs gives the others too.
  std::erase_if(fed, [&](auto name) { return producer(name) && taken.contains(*producer(name)); });
  return {{taken.begin(), taken.end()}, {fed.begin(), fed.end()}};
}

}  // namespace ortwise::model
