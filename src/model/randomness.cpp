#include <algorithm>
#include <array>
#include <utility>

#include <protozero/pbf_writer.hpp>

#include "model/constant_nodes.hpp"
#include "model/model.hpp"
#include "model/outline.hpp"
#include "model/refusal.hpp"

namespace ortwise::model {
namespace {

using namespace onnx;
using protozero::pbf_writer;

// Copies a model field by field, descending only into the messages that can hold nodes.
class Rewriter {
 public:
  std::vector<std::byte> rewrite(std::string_view model, std::int64_t opset) {
    output_.reserve(model.size() + 65536);
    pbf_writer writer(output_);
    copy(Message(model), Part::model, writer, {.opset = opset});
    const auto bytes = std::as_bytes(std::span(output_));
    return {bytes.begin(), bytes.end()};
  }

 private:
  enum class Part { other, model, function, graph, node, attribute };

  struct Scope {
    std::int64_t opset = 0;
    int depth = 0;
  };

  static Part part_in(Part parent, Field field) {
    if (parent == Part::model && field == ModelProto::graph) return Part::graph;
    if (parent == Part::model && field == ModelProto::functions) return Part::function;
    if (parent == Part::function && field == FunctionProto::node) return Part::node;
    if (parent == Part::graph && field == GraphProto::node) return Part::node;
    if (parent == Part::node && field == NodeProto::attribute) return Part::attribute;
    const bool is_graph = field == AttributeProto::g || field == AttributeProto::graphs;
    return parent == Part::attribute && is_graph ? Part::graph : Part::other;
  }

  static Scope enter(Message message, Part part, Scope scope) {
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

  static bool is_random_node(Message node) {
    return is_random_operator(node.text(NodeProto::op_type)) &&
           plain_domain(node.text(NodeProto::domain)).empty();
  }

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
      if (inner_part == Part::node && is_random_node(inner)) {
        for (const std::string& node : constant_nodes(inner, scope.opset)) {
          writer.add_message(number_of(field), node);
        }
      } else {
        pbf_writer inner_writer(writer, number_of(field));
        copy(inner, inner_part, inner_writer, enter(inner, inner_part, scope));
      }
    }
  }

  std::string output_;
};

std::vector<std::byte> rewritten(const Model::Impl& model) {
  std::optional<os::MappedFile> file;
  if (!model.file.empty()) file.emplace(model.file);
  const std::span<const std::byte> source = file ? file->bytes() : model.bytes;
  const std::string_view bytes(reinterpret_cast<const char*>(source.data()), source.size());
  try {
    return Rewriter().rewrite(bytes, model.info.opset);
  } catch (const Malformed& flaw) {
    refuse_contents(model.display_name, bytes, flaw);
  } catch (const protozero::exception&) {
    refuse_contents(model.display_name, bytes,
                    {Malformed::Kind::damaged, "its protobuf encoding is broken"});
  }
}

}  // namespace

bool is_random_operator(std::string_view op) {
  constexpr auto operators =
      std::to_array<std::string_view>({"RandomNormal", "RandomNormalLike", "RandomUniform",
                                       "RandomUniformLike", "Bernoulli", "Multinomial"});
  return std::ranges::find(operators, op) != operators.end();
}

bool is_random(const Model& model) { return model.impl().random; }

std::optional<Model> without_randomness(const Model& model) {
  const Model::Impl& original = model.impl();
  if (original.ort_format) return std::nullopt;
  expect_unchanged(model);
  auto copy = read_bytes(rewritten(original), original.data_folder);
  copy->random = false;
  copy->display_name = original.display_name;
  // These may have come from a sidecar.
  copy->info.precision = original.info.precision;
  copy->info.static_shapes = original.info.static_shapes;
  return Model(std::move(copy));
}

}  // namespace ortwise::model
