#include <algorithm>
#include <limits>
#include <utility>

#include <fmt/core.h>

#include "model/message.hpp"
#include "model/outline.hpp"
#include "model/tensor_proto.hpp"
#include "support/base/tensors.hpp"
#include "support/base/text.hpp"

namespace ortwise::model {
namespace {

using namespace onnx;

// Protobuf merges the copies of a message, so two harmless halves of a tensor could name a file
// that neither does.
void expect_once(Message message, Field field) {
  int count = 0;
  message.each(field, [&](std::string_view) { ++count; });
  if (count > 1) throw Malformed(Malformed::Kind::damaged, "a tensor is given in several parts");
}

// Weights are length-delimited fields, so skipping one never touches its pages.
class OnnxReader {
 public:
  Outline read(Message model) {
    ModelInfo& info = outline_.info;
    info.ir_version = model.integer(ModelProto::ir_version);
    info.producer = trim(fmt::format("{} {}", model.text(ModelProto::producer_name),
                                     model.text(ModelProto::producer_version)));
    info.description = {.producer_name = std::string(model.text(ModelProto::producer_name)),
                        .domain = std::string(model.text(ModelProto::domain)),
                        .version = model.integer(ModelProto::model_version),
                        .text = std::string(model.text(ModelProto::doc_string))};
    model.each(ModelProto::opset_import, [&](std::string_view bytes) {
      const Message opset(bytes);
      outline_.add_opset(opset.text(OperatorSetIdProto::domain),
                         opset.integer(OperatorSetIdProto::version));
    });
    model.each(ModelProto::metadata_props, [&](std::string_view bytes) {
      const Message entry(bytes);
      outline_.count_part();
      info.metadata[std::string(entry.text(StringStringEntryProto::key))] =
          entry.text(StringStringEntryProto::value);
    });
    model.each(ModelProto::graph, [&](std::string_view bytes) { read_graph(Message(bytes), 0); });
    in_function_ = true;
    model.each(ModelProto::functions,
               [&](std::string_view bytes) { read_function(Message(bytes)); });
    return std::move(outline_);
  }

 private:
  void read_function(Message function) {
    function.each(FunctionProto::node, [&](std::string_view node) { read_node(Message(node), 1); });
    function.each(FunctionProto::attribute_proto, [&](std::string_view attribute) {
      Outline::Node none;
      read_attribute(Message(attribute), none, 1);
    });
  }

  void read_graph(Message graph, int depth) {
    check_nesting(depth, "subgraphs");
    const bool top = depth == 0;
    for (auto fields = graph.reader(); fields.next();) {
      const Field field = fields.tag_and_type();
      if (field == GraphProto::node) {
        read_node(take_message(fields), depth);
      } else if (field == GraphProto::initializer) {
        read_tensor(take_message(fields)).top_level = top;
      } else if (field == GraphProto::sparse_initializer) {
        read_sparse_tensor(take_message(fields)).top_level = top;
      } else if (top && field == GraphProto::name) {
        outline_.info.description.graph_name = take_bytes(fields);
      } else if (top && field == GraphProto::doc_string) {
        outline_.info.description.graph_text = take_bytes(fields);
      } else if (top && field == GraphProto::input) {
        outline_.add(outline_.info.inputs, read_value_info(take_message(fields)));
      } else if (top && field == GraphProto::output) {
        outline_.add(outline_.info.outputs, read_value_info(take_message(fields)));
      } else {
        fields.skip();
      }
    }
  }

  void read_node(Message message, int depth) {
    Outline::Node node{.inputs = {outline_.input_names.size()},
                       .outputs = {outline_.output_names.size()},
                       .in_function = in_function_};
    bool has_attributes = false;
    for (auto fields = message.reader(); fields.next();) {
      switch (fields.tag_and_type()) {
        case NodeProto::input: outline_.add(outline_.input_names, take_bytes(fields)); break;
        case NodeProto::output: outline_.add(outline_.output_names, take_bytes(fields)); break;
        case NodeProto::op_type: node.op = take_bytes(fields); break;
        case NodeProto::domain: node.domain = plain_domain(take_bytes(fields)); break;
        case NodeProto::attribute: has_attributes = true; [[fallthrough]];
        default: fields.skip();
      }
    }
    node.inputs.count = outline_.input_names.size() - node.inputs.first;
    node.outputs.count = outline_.output_names.size() - node.outputs.first;
    // A second pass, because a subgraph's names would land in the middle of this node's runs.
    if (has_attributes) {
      message.each(NodeProto::attribute,
                   [&](std::string_view bytes) { read_attribute(Message(bytes), node, depth); });
    }
    outline_.add(outline_.nodes, node);
  }

  void read_attribute(Message attribute, Outline::Node& node, int depth) {
    const bool names_a_value = node.op == "Constant" && node.outputs.count == 1 && !in_function_;
    const std::string_view value_name = names_a_value ? outline_.outputs(node)[0] : "";
    std::string_view name;
    std::int64_t integer = 0;
    for (auto fields = attribute.reader(); fields.next();) {
      switch (fields.tag_and_type()) {
        case AttributeProto::name: name = take_bytes(fields); break;
        case AttributeProto::i: integer = fields.get_int64(); break;
        case AttributeProto::t: expect_once(attribute, AttributeProto::t); [[fallthrough]];
        case AttributeProto::tensors: read_tensor(take_message(fields)).name = value_name; break;
        case AttributeProto::sparse_tensor:
          expect_once(attribute, AttributeProto::sparse_tensor);
          [[fallthrough]];
        case AttributeProto::sparse_tensors: read_sparse_tensor(take_message(fields)); break;
        case AttributeProto::g:
        case AttributeProto::graphs: read_graph(take_message(fields), depth + 1); break;
        default: fields.skip();
      }
    }
    if (name == "axis" || name == "gather_axis") node.axis = integer;
  }

  Outline::Weight& read_sparse_tensor(Message tensor) {
    expect_once(tensor, SparseTensorProto::indices);
    expect_once(tensor, SparseTensorProto::values);
    read_tensor(tensor.message(SparseTensorProto::indices));
    Outline::Weight& values = read_tensor(tensor.message(SparseTensorProto::values));
    // These count the values that are present; they are not the tensor's shape.
    values.dims.count = 0;
    return values;
  }

  Outline::Weight& read_tensor(Message tensor) {
    Outline::Weight weight{.dims = {outline_.sizes.size()}};
    bool external = false;
    for (auto fields = tensor.reader(); fields.next();) {
      switch (fields.tag_and_type()) {
        case TensorProto::dims: outline_.add(outline_.sizes, fields.get_int64()); break;
        case TensorProto::packed_dims:
          for (const auto size : fields.get_packed_int64()) outline_.add(outline_.sizes, size);
          break;
        case TensorProto::data_type: weight.dtype = dtype_numbered(fields.get_int64()); break;
        case TensorProto::name: weight.name = take_bytes(fields); break;
        case TensorProto::data_location: external = is_external(fields, external); break;
        default: fields.skip();
      }
    }
    weight.dims.count = outline_.sizes.size() - weight.dims.first;
    if (external) read_external_place(tensor, weight);
    outline_.add(outline_.weights, weight);
    return outline_.weights.back();
  }

  void read_external_place(Message tensor, const Outline::Weight& weight) {
    // Small enough that neither the product nor the sum below overflows.
    const auto elements = std::min(outline_.elements(weight), std::uint64_t{1} << 56U);
    const ExternalPlace place = external_place(tensor);
    const std::uint64_t length = std::max(place.length, elements * element_size(weight.dtype));
    std::uint64_t& needed = outline_.external_sizes[place.location];
    needed = std::max(needed, place.offset + length);
  }

  ValueInfo read_value_info(Message message) {
    ValueInfo value = read_type(message.message(ValueInfoProto::type), 0);
    value.name = message.text(ValueInfoProto::name);
    return value;
  }

  ValueInfo read_type(Message type, int depth) {
    check_nesting(depth, "types");
    if (type.has(TypeProto::sequence_type)) {
      const Message item = type.message(TypeProto::sequence_type).message(TypeProto::inner_type);
      return sequence_of(read_type(item, depth + 1));
    }
    if (type.has(TypeProto::map_type)) {
      const Message map = type.message(TypeProto::map_type);
      return map_of(dtype_numbered(map.integer(TypeProto::key_type)),
                    read_type(map.message(TypeProto::value_type), depth + 1));
    }
    if (type.has(TypeProto::optional_type)) {
      const Message inner = type.message(TypeProto::optional_type).message(TypeProto::inner_type);
      ValueInfo value = read_type(inner, depth + 1);
      value.optional = true;
      return value;
    }
    if (type.has(TypeProto::sparse_tensor_type)) {
      ValueInfo value = read_tensor_type(type.message(TypeProto::sparse_tensor_type));
      value.kind = ValueKind::none;
      value.type = fmt::format("sparse({})", value.type);
      return value;
    }
    if (type.has(TypeProto::opaque_type)) return {.kind = ValueKind::none, .type = "opaque"};
    return read_tensor_type(type.message(TypeProto::tensor_type));
  }

  ValueInfo read_tensor_type(Message type) {
    ValueInfo value = tensor_of(dtype_numbered(type.integer(TypeProto::element_type)));
    if (!type.has(TypeProto::shape)) return value;
    auto& shape = value.shape.emplace();
    type.message(TypeProto::shape).each(TensorShapeProto::dim, [&](std::string_view bytes) {
      const Message dim(bytes);
      Outline::add(shape, make_dimension(dim.integer(TensorShapeProto::dim_value, -1),
                                         dim.text(TensorShapeProto::dim_param)));
    });
    return value;
  }

  Outline outline_;
  bool in_function_ = false;
};

// A cut can only show among the outermost fields: each inner one lies within one of those.
void expect_whole(Message model) {
  bool has_graph = false;
  bool has_opset = false;
  try {
    for (auto fields = model.reader(); fields.next(); fields.skip()) {
      has_graph |= fields.tag_and_type() == ModelProto::graph;
      has_opset |= fields.tag_and_type() == ModelProto::opset_import;
    }
  } catch (const protozero::end_of_buffer_exception&) {
    throw Malformed(Malformed::Kind::truncated, "in the middle of a field");
  }
  if (!has_graph) throw Malformed(Malformed::Kind::truncated, "before its graph");
  if (!has_opset) throw Malformed(Malformed::Kind::truncated, "before its opset");
}

}  // namespace

Outline read_onnx(std::string_view bytes) {
  try {
    expect_whole(Message(bytes));
    if (bytes.size() > std::numeric_limits<std::int32_t>::max()) {
      throw Malformed(Malformed::Kind::excessive,
                      "it is over 2 GiB, and larger weights must be saved as external data");
    }
    return OnnxReader().read(Message(bytes));
  } catch (const protozero::exception&) {
    throw Malformed(Malformed::Kind::damaged, "its protobuf encoding is broken");
  }
}

}  // namespace ortwise::model
