#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "graph/source.hpp"
#include "model/outline.hpp"
#include "support/base/text.hpp"

namespace ortwise::graph {
namespace {

using namespace model::onnx;
using model::Malformed;
using Fields = std::initializer_list<Field>;

std::string fields_where(Message message, Fields fields, bool listed) {
  std::string kept;
  message.each_field([&](Field field, std::string_view bytes) {
    if ((std::ranges::find(fields, field) != fields.end()) == listed) kept += bytes;
  });
  return kept;
}

std::string all_but(Message message, Fields fields) { return fields_where(message, fields, false); }

void read_opsets(Message message, Field field, Opsets& opsets) {
  using Id = OperatorSetIdProto;
  message.each(field, [&](std::string_view bytes) {
    const Message opset(bytes);
    opsets[std::string(model::plain_domain(opset.text(Id::domain)))] = {
        opset.integer(Id::version), all_but(opset, {Id::domain, Id::version})};
  });
}

std::vector<float> read_floats(Message attribute) {
  std::vector<float> values;
  for (auto fields = attribute.reader(); fields.next();) {
    if (fields.tag_and_type() == AttributeProto::floats) {
      values.push_back(fields.get_float());
    } else if (fields.tag_and_type() == AttributeProto::packed_floats) {
      for (const float value : fields.get_packed_float()) values.push_back(value);
    } else {
      fields.skip();
    }
  }
  return values;
}

}  // namespace

// Opening the model has bounded the depth of its subgraphs.
class Reader {
 public:
  explicit Reader(Document& document) : document_(document), names_(*document.names_) {}

  void read() {
    const Message model(document_.files_->bytes());
    document_.ir_version = model.integer(ModelProto::ir_version);
    document_.rest = all_but(model, {ModelProto::ir_version, ModelProto::opset_import,
                                     ModelProto::graph, ModelProto::functions});
    read_opsets(model, ModelProto::opset_import, *document_.opsets_);
    read_graph(merged(model, ModelProto::graph), document_.main());
    model.each(ModelProto::functions, [&](auto bytes) { read_function(Message(bytes)); });

    // Only now are all names known, so that new ones can be made.
    for (const auto& [graph, place] : outer_outputs_) {
      graph->outputs_[place] = graph->add("Identity", {graph->outputs_[place]});
      graph->outputs_[place]->is_output = true;
    }
    document_.each_graph([&](Graph& graph) { finish(graph); });
  }

 private:
  // Protobuf joins the copies of a message, as if their bytes followed each other.
  Message merged(Message message, Field field) {
    std::vector<std::string_view> parts;
    message.each(field, [&](std::string_view part) { parts.push_back(part); });
    if (parts.size() == 1) return Message(parts[0]);
    std::string& whole = document_.files_->joined.emplace_back();
    for (const std::string_view part : parts) whole += part;
    return Message(whole);
  }

  static Value* own(const Graph& graph, std::string_view name) {
    const auto found = graph.by_name_.find(std::string(name));
    return found == graph.by_name_.end() ? nullptr : found->second;
  }

  [[noreturn]] static void refuse_twice(std::string_view name) {
    throw Malformed(Malformed::Kind::damaged,
                    fmt::format("it defines '{}' twice", printable(name.substr(0, 100))));
  }

  Value* define(Graph& graph, std::string_view name) {
    if (own(graph, name) != nullptr) refuse_twice(name);
    names_.reserve(std::string(name));
    return graph.add_value(std::string(name));
  }

  // An initializer may be an input too, and of two with one name the last counts.
  Value* own_or_new(Graph& graph, std::string_view name) {
    Value* value = own(graph, name);
    return value != nullptr ? value : define(graph, name);
  }

  // A name that nothing defines is left for ONNX Runtime to refuse.
  Value* use(Graph& graph, std::string_view name) {
    Value* value = graph.find(name);
    return value != nullptr ? value : define(graph, name);
  }

  void add_output(Graph& graph, Value* value) {
    if (value->graph == &graph) {
      value->is_output = true;
    } else {
      outer_outputs_.emplace_back(&graph, graph.outputs_.size());
    }
    graph.outputs_.push_back(value);
  }

  // The first declaration counts.
  static void declare(Value& value, Message info) {
    if (!value.encoded_type.empty()) return;
    info.each(ValueInfoProto::type, [&](std::string_view part) { value.encoded_type += part; });
    value.rest = all_but(info, {ValueInfoProto::name, ValueInfoProto::type});
    if (value.weight && !value.is_input) return;
    TensorType type = read_type(value.encoded_type);
    value.dtype = type.dtype;
    value.shape = std::move(type.shape);
  }

  // Those of values that the graph does not define go to its `rest`.
  void read_declarations(Message message, Field field, Graph& graph) {
    message.each_field([&](Field found, std::string_view bytes) {
      if (found != field) return;
      const Message info = Message(bytes).message(field);
      const std::string name(info.text(ValueInfoProto::name));
      if (Value* value = own(graph, name)) return declare(*value, info);
      names_.reserve(name);
      graph.rest += bytes;
    });
  }

  void read_graph(Message message, Graph& graph) {
    using G = GraphProto;
    graph.name = message.text(G::name);
    graph.rest = all_but(message, {G::name, G::node, G::initializer, G::sparse_initializer,
                                   G::input, G::output, G::value_info});
    message.each(G::input, [&](std::string_view bytes) {
      Value* input = define(graph, Message(bytes).text(ValueInfoProto::name));
      graph.make_input(input);
      declare(*input, Message(bytes));
    });
    message.each(G::initializer, [&](std::string_view bytes) {
      store(*own_or_new(graph, Message(bytes).text(TensorProto::name)), bytes);
    });
    message.each(G::sparse_initializer, [&](std::string_view bytes) {
      const Message values = Message(bytes).message(SparseTensorProto::values);
      own_or_new(graph, values.text(TensorProto::name))->encoded_sparse = bytes;
    });
    read_nodes(message, G::node, graph);
    std::erase_if(graph.inputs_, [](const Value* input) { return !input->is_input; });
    message.each(G::output, [&](std::string_view bytes) {
      Value* output = use(graph, Message(bytes).text(ValueInfoProto::name));
      add_output(graph, output);
      if (output->graph == &graph) declare(*output, Message(bytes));
    });
    read_declarations(message, G::value_info, graph);
  }

  void read_function(Message message) {
    using F = FunctionProto;
    Function& function = document_.functions.emplace_back();
    function.domain = model::plain_domain(message.text(F::domain));
    function.name = message.text(F::name);
    read_opsets(message, F::opset_import, function.opsets);
    if (const std::int64_t version = document_.main().opset(); version > 0) {
      function.opsets.try_emplace("", Opset{version});
    }
    function.body = std::make_unique<Graph>(names_, nullptr, &function.opsets);
    Graph& body = *function.body;
    body.rest = all_but(message, {F::domain, F::name, F::opset_import, F::input, F::output, F::node,
                                  F::value_info});
    message.each(F::input, [&](std::string_view name) { body.make_input(define(body, name)); });
    read_nodes(message, F::node, body);
    message.each(F::output, [&](std::string_view name) { add_output(body, use(body, name)); });
    read_declarations(message, F::value_info, body);
  }

  // Outputs come first, because ONNX Runtime takes nodes in any order.
  void read_nodes(Message message, Field field, Graph& graph) {
    std::vector<Message> nodes;
    std::vector<Message> repeats;
    message.each(field, [&](std::string_view bytes) {
      const Message node(bytes);
      if (node.text(NodeProto::op_type) == "Constant" &&
          own(graph, node.text(NodeProto::output)) != nullptr) {
        return repeats.push_back(node);
      }
      node.each(NodeProto::output, [&](std::string_view name) {
        if (!name.empty()) define(graph, name);
      });
      nodes.push_back(node);
    });
    for (const Message node : nodes) read_node(node, graph);
    for (const Message node : repeats) read_repeat(node, graph);
  }

  // To ONNX Runtime a Constant node is one more initializer, so its name may be in use.
  void read_repeat(Message node, Graph& graph) {
    Value& value = *own(graph, node.text(NodeProto::output));
    const Message attribute = node.message(NodeProto::attribute);
    if (!value.weight || !attribute.has(AttributeProto::t)) {
      refuse_twice(value.name);
    }
    store(value, attribute.text(AttributeProto::t));
  }

  void store(Value& value, std::string_view tensor) {
    value.weight = read_weight(tensor, document_.files_);
    const bool can_override = document_.ir_version >= 4 || value.graph->outer() != nullptr;
    if (value.is_input && can_override) return;
    value.is_input = false;
    value.dtype = value.weight->dtype();
    value.shape = dimensions(value.weight->shape());
  }

  void read_node(Message message, Graph& graph) {
    using N = NodeProto;
    Node node{.op = std::string(message.text(N::op_type)),
              .domain = std::string(model::plain_domain(message.text(N::domain))),
              .name = std::string(message.text(N::name)),
              .rest = all_but(message, {N::op_type, N::domain, N::name, N::input, N::output,
                                        N::attribute, N::doc_string, N::metadata_props}),
              .notes = fields_where(message, {N::doc_string, N::metadata_props}, true)};
    names_.reserve(node.name);
    message.each(N::input, [&](std::string_view name) {
      node.inputs.push_back(name.empty() ? nullptr : use(graph, name));
    });
    message.each(N::output, [&](std::string_view name) {
      node.outputs.push_back(name.empty() ? nullptr : own(graph, name));
    });
    message.each(N::attribute, [&](std::string_view bytes) {
      node.attributes.push_back(read_attribute(Message(bytes), graph));
    });
    graph.add_node(std::move(node));
  }

  std::shared_ptr<Graph> read_subgraph(Message message, Graph& outer) {
    std::shared_ptr<Graph> subgraph = outer.make_subgraph();
    read_graph(message, *subgraph);
    return subgraph;
  }

  Attribute read_attribute(Message message, Graph& graph) {
    using A = AttributeProto;
    Attribute attribute{.name = std::string(message.text(A::name)),
                        .is_reference = !message.text(A::ref_attr_name).empty()};
    const auto take = [&](Attribute::Content content, Field field, Field packed = 0) {
      attribute.content = std::move(content);
      attribute.rest = all_but(message, {A::name, A::type, field, packed});
      return std::move(attribute);
    };
    const std::int64_t type = attribute.is_reference ? 0 : message.integer(A::type);
    switch (static_cast<A::Type>(static_cast<int>(type))) {
      case A::Type::real: return take(message.real(A::f, 0), A::f);
      case A::Type::integer: return take(message.integer(A::i), A::i);
      case A::Type::text: return take(std::string(message.text(A::s)), A::s);
      case A::Type::tensor: return take(read_weight(message.text(A::t), document_.files_), A::t);
      case A::Type::graph: return take(read_subgraph(merged(message, A::g), graph), A::g);
      case A::Type::reals: return take(read_floats(message), A::floats, A::packed_floats);
      case A::Type::integers: {
        Shape values;
        each_varint(message, A::packed_ints, [&](std::int64_t value) { values.push_back(value); });
        return take(std::move(values), A::ints, A::packed_ints);
      }
      case A::Type::graphs: {
        std::vector<std::shared_ptr<Graph>> list;
        message.each(A::graphs,
                     [&](auto one) { list.push_back(read_subgraph(Message(one), graph)); });
        return take(std::move(list), A::graphs);
      }
    }
    attribute.rest = all_but(message, {A::name});
    return attribute;
  }

  static void finish(Graph& graph) {
    for (const auto& value : graph.values_) {
      value->idle = !value->is_used();
      // A name that hides an outer one would capture the readers that a pass gives to that.
      const bool hides = graph.outer() != nullptr && graph.outer()->find(value->name) != nullptr;
      if (hides && value->encoded_sparse.empty()) graph.rename(value.get(), value->name + "_inner");
    }
    for (const auto& node : graph.nodes_) {
      node->idle = std::ranges::none_of(
          node->outputs, [](const Value* value) { return value != nullptr && value->is_used(); });
    }
  }

  Document& document_;
  NamePool& names_;
  /// Where a subgraph gives an outer value as it is.
  std::vector<std::pair<Graph*, std::size_t>> outer_outputs_;
};

Weight read_weight(std::string_view encoded, std::shared_ptr<ModelFiles> files) {
  const Message tensor(encoded);
  auto source = std::make_shared<Weight::Source>();
  source->files = std::move(files);
  source->encoded = encoded;
  source->dtype = model::dtype_numbered(tensor.integer(TensorProto::data_type));
  each_varint(tensor, TensorProto::packed_dims,
              [&](std::int64_t size) { source->shape.push_back(size); });
  bool external = false;
  for (auto fields = tensor.reader(); seek(fields, TensorProto::data_location);) {
    external = model::is_external(fields, external);
  }
  if (external) source->place = model::external_place(tensor);
  tensor.each(TensorProto::raw_data, [&](std::string_view bytes) { source->raw = bytes; });
  return Weight(std::shared_ptr<const Weight::Source>(std::move(source)));
}

TensorType read_type(std::string_view encoded) {
  const Message tensor = Message(encoded).message(TypeProto::tensor_type);
  TensorType type{model::dtype_numbered(tensor.integer(TypeProto::element_type))};
  if (!tensor.has(TypeProto::shape)) return type;
  auto& shape = type.shape.emplace();
  tensor.message(TypeProto::shape).each(TensorShapeProto::dim, [&](std::string_view bytes) {
    shape.push_back(model::make_dimension(Message(bytes).integer(TensorShapeProto::dim_value, -1),
                                          Message(bytes).text(TensorShapeProto::dim_param)));
  });
  return type;
}

Document::Document(const Model& model) : files_(std::make_shared<ModelFiles>(model)) {
  try {
    Reader(*this).read();
  } catch (...) {
    refuse_damage(*files_);
  }
}

}  // namespace ortwise::graph
