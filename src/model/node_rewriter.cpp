#include "model/node_rewriter.hpp"

#include <protozero/pbf_writer.hpp>

#include "model/outline.hpp"
#include "model/refusal.hpp"
#include "model/rewriting.hpp"

namespace ortwise::model {
namespace {

using namespace onnx;
using protozero::pbf_writer;

// The messages that can hold nodes.
enum class Part { other, model, function, graph, node, attribute };

struct Scope {
  std::int64_t opset = 0;
  int depth = 0;
};

Part part_in(Part parent, Field field) {
  if (parent == Part::model && field == ModelProto::graph) return Part::graph;
  if (parent == Part::model && field == ModelProto::functions) return Part::function;
  if (parent == Part::function && field == FunctionProto::node) return Part::node;
  if (parent == Part::graph && field == GraphProto::node) return Part::node;
  if (parent == Part::node && field == NodeProto::attribute) return Part::attribute;
  const bool is_graph = field == AttributeProto::g || field == AttributeProto::graphs;
  return parent == Part::attribute && is_graph ? Part::graph : Part::other;
}

Scope enter(Message message, Part part, Scope scope) {
  if (part == Part::graph) check_nesting(scope.depth++, "subgraphs");
  if (part != Part::function) return scope;
  message.each(FunctionProto::opset_import, [&](std::string_view bytes) {
    const Message opset(bytes);
    if (plain_domain(opset.text(OperatorSetIdProto::domain)).empty()) {
      scope.opset = opset.integer(OperatorSetIdProto::version);
    }
  });
  return scope;
}

bool holds(Message message, Part part, Scope scope, NodeTest test) {
  if (part == Part::node && test(message)) return true;
  for (auto fields = message.reader(); fields.next();) {
    const Part inner_part = part_in(part, fields.tag_and_type());
    if (inner_part == Part::other) {
      fields.skip();
      continue;
    }
    const Message inner = take_message(fields);
    if (holds(inner, inner_part, enter(inner, inner_part, scope), test)) return true;
  }
  return false;
}

// Copies a model field by field.
class Rewriter {
 public:
  Rewriter(NodeTest test, StandIns stand_ins) : test_(test), stand_ins_(stand_ins) {}

  std::string rewrite(Message model, std::int64_t opset) && {
    output_.reserve(model.bytes().size() + 65536);
    pbf_writer writer(output_);
    copy(model, Part::model, writer, {.opset = opset});
    return std::move(output_);
  }

 private:
  void copy(Message message, Part part, pbf_writer& writer, Scope scope) {
    auto fields = message.reader();
    for (const char* start = message.bytes().data(); fields.next(); start = fields.data().data()) {
      const Field field = fields.tag_and_type();
      const Part inner_part = part_in(part, field);
      if (inner_part == Part::other) {
        fields.skip();
        output_.append(start, fields.data().data());
        continue;
      }
      const Message inner = take_message(fields);
      if (inner_part == Part::node && test_(inner)) {
        for (const std::string& node : stand_ins_(inner, scope.opset)) {
          writer.add_message(number_of(field), node);
        }
      } else {
        pbf_writer inner_writer(writer, number_of(field));
        copy(inner, inner_part, inner_writer, enter(inner, inner_part, scope));
      }
    }
  }

  NodeTest test_;
  StandIns stand_ins_;
  std::string output_;
};

template <class Read>
auto refusing_damage(const Encoded& source, Read read) {
  const std::string& name = source.model().impl().display_name;
  const Message message = source.message();
  try {
    return read(message);
  } catch (const Malformed& flaw) {
    refuse_contents(name, message.bytes(), flaw);
  } catch (const protozero::exception&) {
    refuse_contents(name, message.bytes(),
                    {Malformed::Kind::damaged, "its protobuf encoding is broken"});
  }
}

}  // namespace

bool has_node(const Model& model, NodeTest test) {
  return refusing_damage(Encoded(model),
                         [&](Message whole) { return holds(whole, Part::model, {}, test); });
}

std::shared_ptr<Model::Impl> with_stand_ins(const Model& model, NodeTest test, StandIns stand_ins) {
  const Encoded source(model);
  auto copy = source.derive(refusing_damage(source, [&](Message whole) {
    return Rewriter(test, stand_ins).rewrite(whole, model.info().opset);
  }));
  // These may have come from a sidecar.
  copy->info.precision = model.info().precision;
  copy->info.static_shapes = model.info().static_shapes;
  return copy;
}

}  // namespace ortwise::model
