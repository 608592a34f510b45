#include "graph/graph.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/base/text.hpp"

namespace ortwise::graph {
namespace {

[[noreturn]] void misuse(const Value& value, std::string cause) {
  throw Error(ErrorCode::usage, fmt::format("cannot change '{}'", printable(value.name)),
              std::move(cause), "leave the pass that does this out of the recipe");
}

void link(Node& node, std::size_t i) {
  node.links.reader_places.resize(node.inputs.size());
  node.links.reader_places[i] = node.inputs[i]->readers.size();
  node.inputs[i]->readers.push_back(&node);
}

// The last reader takes the place, as a search would be quadratic for a value that many share.
void unlink(Node& node, std::size_t i) {
  Value* value = node.inputs[i];
  const std::size_t place = node.links.reader_places[i];
  Node* last = value->readers.back();
  value->readers[place] = last;
  value->readers.pop_back();
  for (std::size_t k = 0; k < last->inputs.size(); ++k) {
    std::size_t& theirs = last->links.reader_places[k];
    if (last->inputs[k] != value || theirs != value->readers.size()) continue;
    theirs = place;
    break;
  }
}

// Calls `use` with each input of the node and of the nodes within it.
template <class Use>
void each_input(Node& node, const Use& use) {
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != nullptr) use(node, i);
  }
  for (const Graph* subgraph : node.subgraphs()) {
    if (subgraph->holder() != &node) continue;
    for (Node* inner : subgraph->nodes()) each_input(*inner, use);
  }
}

// Brings back the removed nodes that these values come from.
void revive(std::vector<Value*> pending) {
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || value->producer == nullptr || value->producer->graph != nullptr)
      continue;
    value->producer->graph = value->graph;
    each_input(*value->producer, [&](Node& reader, std::size_t i) {
      link(reader, i);
      pending.push_back(reader.inputs[i]);
    });
  }
}

// Removes the node if nothing uses it, and then those that only it used.
void release(Node* first) {
  const auto is_used = [](const Value* value) { return value != nullptr && value->is_used(); };
  for (std::vector pending{first}; !pending.empty();) {
    Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || node->graph == nullptr) continue;
    if (std::ranges::any_of(node->outputs, is_used)) continue;
    for (const Value* value : node->reads()) pending.push_back(value->producer);
    each_input(*node, unlink);
    node->graph = nullptr;
  }
}

// The nodes that lead to `value`: all the fresh ones, and the nearest others. Following every
// path would make a pass quadratic, and what a pass builds is never further away.
std::unordered_set<Node*> leading_to(const Value* value) {
  std::size_t others = 32;
  std::unordered_set<Node*> found;
  std::vector<const Value*> queue{value};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    Node* node = queue[next] != nullptr ? queue[next]->producer : nullptr;
    if (node == nullptr || (others == 0 && !node->links.fresh)) continue;
    if (!found.insert(node).second) continue;
    if (!std::exchange(node->links.fresh, false)) --others;
    queue.insert(queue.end(), node->inputs.begin(), node->inputs.end());
    for (const Graph* subgraph : node->subgraphs()) {
      queue.insert(queue.end(), subgraph->outputs().begin(), subgraph->outputs().end());
    }
  }
  return found;
}

void hold(Value& value, Weight weight) {
  value.dtype = weight.dtype();
  value.shape = dimensions(weight.shape());
  value.weight = std::move(weight);
}

std::optional<Weight> constant_in(const Attribute& attribute) {
  const Attribute::Content& content = attribute.content;
  if (const auto* weight = std::get_if<Weight>(&content)) return *weight;
  if (const auto* one = std::get_if<std::int64_t>(&content)) return Tensor::from(Shape{*one}, {});
  if (const auto* one = std::get_if<float>(&content)) return Tensor::from(std::vector{*one}, {});
  if (const auto* list = std::get_if<Shape>(&content)) {
    return Tensor::from(*list, {std::ssize(*list)});
  }
  if (const auto* list = std::get_if<std::vector<float>>(&content)) {
    return Tensor::from(*list, {std::ssize(*list)});
  }
  return std::nullopt;
}

void visit(Graph& graph, const std::function<void(Graph&)>& use) {
  use(graph);
  for (const Node* node : graph.nodes()) {
    for (Graph* subgraph : node->subgraphs()) visit(*subgraph, use);
  }
}

}  // namespace

std::vector<Dimension> dimensions(const Shape& sizes) {
  std::vector<Dimension> shape;
  shape.reserve(sizes.size());
  for (const std::int64_t size : sizes) shape.push_back({std::max<std::int64_t>(size, -1)});
  return shape;
}

std::string NamePool::make(std::string_view stem) {
  std::string name(stem);
  while (name.empty() || !taken_.insert(name).second) name = fmt::format("{}_{}", stem, ++count_);
  return name;
}

const Attribute* Node::attribute(std::string_view key) const {
  const auto found = std::ranges::find(attributes, key, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

void Node::set(std::string_view key, Attribute::Content content) {
  Attribute changed{std::string(key), std::move(content)};
  unset(changed.name);
  attributes.push_back(std::move(changed));
}

void Node::unset(std::string_view key) {
  std::erase_if(attributes, [key = std::string(key)](const auto& one) { return one.name == key; });
}

std::vector<Graph*> Node::subgraphs() const {
  using Shared = std::shared_ptr<Graph>;
  std::vector<Graph*> found;
  for (const Attribute& one : attributes) {
    if (const auto* single = std::get_if<Shared>(&one.content)) found.push_back(single->get());
    if (const auto* list = std::get_if<std::vector<Shared>>(&one.content)) {
      for (const Shared& item : *list) found.push_back(item.get());
    }
  }
  return found;
}

std::vector<Value*> Node::reads() const {
  std::vector<Value*> values = inputs;
  std::erase(values, nullptr);
  for (const Graph* subgraph : subgraphs()) {
    for (const auto& inner : subgraph->nodes_) {
      if (inner->graph == nullptr) continue;
      std::ranges::copy_if(inner->reads(), std::back_inserter(values),
                           [&](const Value* value) { return value->graph != subgraph; });
    }
  }
  return values;
}

// Depth first, on a stack of its own. A cycle, which ONNX Runtime will refuse, is cut anywhere.
std::vector<Node*> Graph::nodes() const {
  enum class State : char { unseen, open, done };
  std::vector<State> states(nodes_.size(), State::unseen);
  std::vector<Node*> order;
  std::vector<Node*> stack;
  for (const auto& root : nodes_) {
    if (root->graph == this) stack.push_back(root.get());
    while (!stack.empty()) {
      Node* node = stack.back();
      State& state = states[node->links.place];
      if (state != State::unseen) {
        if (std::exchange(state, State::done) == State::open) order.push_back(node);
        stack.pop_back();
        continue;
      }
      state = State::open;
      std::vector<Value*> values = node->reads();
      std::ranges::reverse(values);
      for (const Value* value : values) {
        Node* from = value->producer;
        if (from == nullptr || from->graph != this) continue;
        if (states[from->links.place] == State::unseen) stack.push_back(from);
      }
    }
  }
  return order;
}

std::vector<Value*> Graph::values() const {
  std::vector<Value*> all;
  all.reserve(values_.size());
  for (const auto& value : values_) all.push_back(value.get());
  return all;
}

Value* Graph::find(std::string_view value_name) const {
  const auto found = by_name_.find(std::string(value_name));
  if (found == by_name_.end()) return outer_ != nullptr ? outer_->find(value_name) : nullptr;
  const Node* from = found->second->producer;
  return from != nullptr && from->graph == nullptr ? nullptr : found->second;
}

std::int64_t Graph::opset(std::string_view domain) const {
  if (outer_ != nullptr) return outer_->opset(domain);
  const auto found = opsets_->find(domain);
  return found == opsets_->end() ? 0 : found->second.version;
}

bool Graph::sees(const Value* value) const {
  return value->graph == this || (outer_ != nullptr && outer_->sees(value));
}

Value* Graph::add_value(std::string value_name) {
  Value* value = values_.emplace_back(std::make_unique<Value>()).get();
  value->graph = this;
  value->name = std::move(value_name);
  by_name_[value->name] = value;
  return value;
}

void Graph::set_name(Value* value, std::string value_name) {
  const auto entry = by_name_.find(value->name);
  if (entry != by_name_.end() && entry->second == value) by_name_.erase(entry);
  value->name = std::move(value_name);
  by_name_[value->name] = value;
}

void Graph::rename(Value* value, std::string_view stem) {
  if (!value->encoded_sparse.empty()) misuse(*value, "a sparse initializer keeps its name");
  if (value->name != stem) value->graph->set_name(value, names_.make(stem));
  value->anonymous = false;
}

Node& Graph::add_node(Node made) {
  Node& node = *nodes_.emplace_back(std::make_unique<Node>(std::move(made)));
  node.graph = this;
  node.links.place = nodes_.size() - 1;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != nullptr) link(node, i);
  }
  for (Value* output : node.outputs) {
    if (output != nullptr) output->producer = &node;
  }
  for (Graph* subgraph : node.subgraphs()) subgraph->holder_ = &node;
  if (node.is("Constant") && node.attributes.size() == 1 && node.output() != nullptr) {
    if (auto weight = constant_in(node.attributes[0])) hold(*node.output(), std::move(*weight));
  }
  return node;
}

Value* Graph::add(std::string op, std::vector<Value*> inputs, std::vector<Attribute> attributes,
                  std::string domain) {
  for (const Value* input : inputs) {
    if (input != nullptr && !sees(input))
      misuse(*input, "a new node reads it from outside its graph");
  }
  revive(inputs);
  Value* output = add_value(names_.make("ortwise/" + op + "_output"));
  output->anonymous = true;
  std::string node_name = names_.make("ortwise/" + op);
  Node& node = add_node({.op = std::move(op),
                         .domain = std::move(domain),
                         .name = std::move(node_name),
                         .inputs = std::move(inputs),
                         .outputs = {output},
                         .attributes = std::move(attributes)});
  node.links.fresh = true;
  return output;
}

Value* Graph::output_of(Node& node, std::size_t i) {
  if (node.outputs.size() <= i) node.outputs.resize(i + 1);
  if (node.outputs[i] == nullptr) {
    Graph& home = node.graph != nullptr ? *node.graph : *this;
    node.outputs[i] = home.add_value(names_.make("ortwise/" + node.op + "_output"));
    node.outputs[i]->producer = &node;
    node.outputs[i]->anonymous = true;
  }
  return node.outputs[i];
}

Value* Graph::add_weight(std::string_view stem, Weight weight) {
  Value* value = add_value(names_.make(stem));
  hold(*value, std::move(weight));
  return value;
}

std::shared_ptr<Graph> Graph::make_subgraph() {
  auto subgraph = std::make_shared<Graph>(names_, this, nullptr);
  subgraph->name = "subgraph";
  return subgraph;
}

void Graph::set_input(Node& node, std::size_t i, Value* value) {
  if (node.inputs.size() <= i) node.inputs.resize(i + 1);
  node.links.reader_places.resize(node.inputs.size());
  Value* old = node.inputs[i];
  if (node.graph == nullptr) {
    node.inputs[i] = value;
    return;
  }
  if (value != nullptr && !node.graph->sees(value))
    misuse(*value, "it is read from outside its graph");
  revive({value});
  if (old != nullptr) unlink(node, i);
  node.inputs[i] = value;
  if (value != nullptr) link(node, i);
  if (old != nullptr) release(old->producer);
}

void Graph::take_over(Value* old, Value* with) {
  std::swap(old->name, with->name);
  by_name_[old->name] = old;
  by_name_[with->name] = with;
  with->anonymous = std::exchange(old->anonymous, true);
  with->rest = std::exchange(old->rest, {});
  with->encoded_type = std::exchange(old->encoded_type, {});
  if (with->weight) return;
  if (old->dtype != DType::undefined) with->dtype = old->dtype;
  if (old->shape) with->shape = old->shape;
  // The nodes that still read it may be there because it now has another type or shape.
  if (!old->readers.empty() && !old->weight) {
    old->dtype = DType::undefined;
    old->shape.reset();
  }
}

void Graph::replace(Value* old, Value* with) {
  if (old == with) return;
  if (old->graph != this) return old->graph->replace(old, with);
  if (!sees(with)) misuse(*old, "its replacement lies in a subgraph");
  const bool keeps_name = old->is_input || !old->encoded_sparse.empty();
  if (keeps_name && old->is_output && outer_ == nullptr) {
    misuse(*old, "it is an output, and its name must stay with an input or a sparse initializer");
  }
  revive({with});
  const std::vector<Node*> readers = old->readers;
  for (std::unordered_set<Node*> done = leading_to(with); Node* reader : readers) {
    if (!done.insert(reader).second) continue;
    for (std::size_t i = 0; i < reader->inputs.size(); ++i) {
      if (reader->inputs[i] != old) continue;
      unlink(*reader, i);
      reader->inputs[i] = with;
      link(*reader, i);
    }
  }
  const bool can_take_over = with->anonymous && with->graph == this && !with->is_output;
  if (old->is_output) {
    if (!can_take_over) with = add("Identity", {with});
    std::ranges::replace(outputs_, old, with);
    with->is_output = true;
    old->is_output = false;
    if (!keeps_name) take_over(old, with);
  } else if (can_take_over && !keeps_name) {
    take_over(old, with);
  }
  release(old->producer);
}

Value* Graph::add_input(std::string_view stem, DType dtype,
                        std::optional<std::vector<Dimension>> shape) {
  Value* value = add_value(names_.make(stem));
  value->dtype = dtype;
  value->shape = std::move(shape);
  make_input(value);
  return value;
}

void Graph::make_input(Value* value) {
  if (value->graph != this) misuse(*value, "it cannot become an input of another graph");
  value->weight.reset();
  value->encoded_sparse.clear();
  value->anonymous = false;
  if (!std::exchange(value->is_input, true)) inputs_.push_back(value);
  if (Node* from = std::exchange(value->producer, nullptr)) {
    const auto slot = std::ranges::find(from->outputs, value);
    *slot = nullptr;
    output_of(*from, static_cast<std::size_t>(slot - from->outputs.begin()));
    release(from);
  }
}

void Graph::make_constant(Value* input) {
  if (!input->weight) misuse(*input, "it has no default to keep");
  std::erase(input->graph->inputs_, input);
  input->is_input = false;
  hold(*input, *input->weight);
}

void Graph::set_inputs(std::vector<Value*> inputs) {
  for (Value* input : inputs) {
    if (!input->is_input) make_input(input);
  }
  for (Value* input : inputs_) input->is_input = false;
  inputs_ = std::move(inputs);
  for (Value* input : inputs_) input->is_input = true;
}

void Graph::add_output(Value* value) {
  if (value->graph != this) value = add("Identity", {value});
  revive({value});
  value->is_output = true;
  outputs_.push_back(value);
}

void Graph::set_outputs(const std::vector<Value*>& outputs) {
  const std::vector<Value*> former = std::exchange(outputs_, {});
  for (Value* output : former) output->is_output = false;
  for (Value* output : outputs) add_output(output);
  for (const Value* output : former) release(output->producer);
}

void Graph::remove_unused() {
  for (const auto& value : values_) value->idle = false;
  for (const auto& node : nodes_) {
    node->idle = false;
    release(node.get());
  }
}

void Graph::inline_branch(Node& choice, Graph& branch) {
  for (auto& value : std::exchange(branch.values_, {})) {
    value->graph = this;
    value->is_output = false;
    by_name_[value->name] = value.get();
    values_.push_back(std::move(value));
  }
  for (auto& node : std::exchange(branch.nodes_, {})) {
    if (node->graph != nullptr) node->graph = this;
    node->links.place = nodes_.size();
    for (Graph* subgraph : node->subgraphs()) subgraph->outer_ = this;
    nodes_.push_back(std::move(node));
  }
  branch.by_name_.clear();
  const std::vector<Value*> results = std::exchange(branch.outputs_, {});
  for (std::size_t i = 0; i < std::min(results.size(), choice.outputs.size()); ++i) {
    if (choice.outputs[i] != nullptr) replace(choice.outputs[i], results[i]);
  }
}

Document::Document() {
  import("", 17);
  main_->name = "main";
}

void Document::each_graph(const std::function<void(Graph&)>& use) {
  visit(*main_, use);
  for (Function& function : functions) visit(*function.body, use);
}

void Document::import(const std::string& domain, std::int64_t version) {
  const Opset opset{opsets_->try_emplace(domain, Opset{version}).first->second.version};
  for (Function& function : functions) function.opsets.try_emplace(domain, opset);
}

}  // namespace ortwise::graph
