#include <unordered_map>
#include <utility>

#include <fmt/core.h>

#include "model/flat_table.hpp"
#include "model/outline.hpp"
#include "support/base/text.hpp"

namespace ortwise::model {
namespace {

using Slot = FlatTable::Slot;

// The slots of ONNX Runtime's ort.fbs that ortwise uses. A union takes two: its kind and its value.
// clang-format off
struct SessionTable { static constexpr Slot ort_version = 0, model = 1; };
struct ModelTable {
  static constexpr Slot ir_version = 0, opset_import = 1, producer_name = 2, producer_version = 3,
                        domain = 4, model_version = 5, doc_string = 6, graph = 7,
                        graph_doc_string = 8, metadata_props = 9;
};
struct OpsetTable { static constexpr Slot domain = 0, version = 1; };
struct EntryTable { static constexpr Slot key = 0, value = 1; };
struct GraphTable {
  static constexpr Slot initializers = 0, node_args = 1, nodes = 2, inputs = 5, outputs = 6,
                        sparse_initializers = 7;
};
struct NodeTable {
  static constexpr Slot domain = 2, op_type = 5, inputs = 8, outputs = 9, attributes = 10;
};
struct AttributeTable { static constexpr Slot name = 0, i = 4, g = 7; };
struct TensorTable { static constexpr Slot name = 0, dims = 2, data_type = 3; };
struct SparseTensorTable { static constexpr Slot values = 0; };
struct ValueInfoTable { static constexpr Slot name = 0, type = 2; };
struct TypeTable { static constexpr Slot kind = 1, value = 2; };
struct TensorTypeTable { static constexpr Slot elem_type = 0, shape = 1; };
struct SequenceTypeTable { static constexpr Slot elem_type = 0; };
struct MapTypeTable { static constexpr Slot key_type = 0, value_type = 1; };
struct ShapeTable { static constexpr Slot dim = 0; };
struct DimensionTable { static constexpr Slot value = 0; };
struct DimensionValueTable { static constexpr Slot dim_type = 0, dim_value = 1, dim_param = 2; };
// clang-format on

enum class TypeKind : std::uint8_t { tensor = 1, sequence = 2, map = 3 };

class OrtReader {
 public:
  Outline read(FlatTable session) {
    // Written first, which puts it last in the file: a cut anywhere shows here.
    const bool has_version = !session.text(SessionTable::ort_version).empty();
    const FlatTable model = session.table(SessionTable::model);
    const FlatTable graph = model.table(ModelTable::graph);
    if (!has_version || !graph) {
      throw Malformed(Malformed::Kind::damaged, "it lacks a format version or a graph");
    }
    ModelInfo& info = outline_.info;
    info.ir_version = model.number<std::int64_t>(ModelTable::ir_version);
    info.producer = trim(fmt::format("{} {}", model.text(ModelTable::producer_name),
                                     model.text(ModelTable::producer_version)));
    info.description = {.producer_name = std::string(model.text(ModelTable::producer_name)),
                        .domain = std::string(model.text(ModelTable::domain)),
                        .version = model.number<std::int64_t>(ModelTable::model_version),
                        .text = std::string(model.text(ModelTable::doc_string)),
                        .graph_text = std::string(model.text(ModelTable::graph_doc_string))};
    model.each<FlatTable>(ModelTable::opset_import, [&](FlatTable opset) {
      outline_.add_opset(opset.text(OpsetTable::domain),
                         opset.number<std::int64_t>(OpsetTable::version));
    });
    model.each<FlatTable>(ModelTable::metadata_props, [&](FlatTable entry) {
      outline_.count_part();
      info.metadata[std::string(entry.text(EntryTable::key))] = entry.text(EntryTable::value);
    });
    read_signature(graph);
    read_graph(graph, 0);
    return std::move(outline_);
  }

 private:
  void read_signature(FlatTable graph) {
    std::unordered_map<std::string_view, FlatTable> types;
    graph.each<FlatTable>(GraphTable::node_args, [&](FlatTable value) {
      outline_.count_part();
      types.emplace(value.text(ValueInfoTable::name), value.table(ValueInfoTable::type));
    });
    const auto read_list = [&](Slot slot, std::vector<ValueInfo>& list) {
      graph.each<std::string_view>(slot, [&](std::string_view name) {
        const auto type = types.find(name);
        if (type == types.end()) {
          throw Malformed(Malformed::Kind::damaged, "an input or output is not declared");
        }
        outline_.add(list, read_type(type->second, 0));
        list.back().name = name;
      });
    };
    read_list(GraphTable::inputs, outline_.info.inputs);
    read_list(GraphTable::outputs, outline_.info.outputs);
  }

  ValueInfo read_type(FlatTable type, int depth) {
    check_nesting(depth, "types");
    const FlatTable value = type.table(TypeTable::value);
    switch (static_cast<TypeKind>(type.number<std::uint8_t>(TypeTable::kind))) {
      case TypeKind::tensor: return read_tensor_type(value);
      case TypeKind::sequence:
        return sequence_of(read_type(value.table(SequenceTypeTable::elem_type), depth + 1));
      case TypeKind::map:
        return map_of(dtype_numbered(value.number<std::int32_t>(MapTypeTable::key_type)),
                      read_type(value.table(MapTypeTable::value_type), depth + 1));
    }
    return tensor_of(DType::undefined);
  }

  ValueInfo read_tensor_type(FlatTable type) {
    ValueInfo value =
        tensor_of(dtype_numbered(type.number<std::int32_t>(TensorTypeTable::elem_type)));
    const FlatTable dims = type.table(TensorTypeTable::shape);
    if (!dims) return value;
    auto& shape = value.shape.emplace();
    dims.each<FlatTable>(ShapeTable::dim, [&](FlatTable dimension) {
      const FlatTable dim = dimension.table(DimensionTable::value);
      const bool known = dim.number<std::uint8_t>(DimensionValueTable::dim_type) == 1;
      const auto size = known ? dim.number<std::int64_t>(DimensionValueTable::dim_value) : -1;
      Outline::add(shape, make_dimension(size, dim.text(DimensionValueTable::dim_param)));
    });
    return value;
  }

  void read_graph(FlatTable graph, int depth) {
    check_nesting(depth, "subgraphs");
    graph.each<FlatTable>(GraphTable::initializers, [&](FlatTable tensor) {
      Outline::Weight weight{
          .name = tensor.text(TensorTable::name),
          .dtype = dtype_numbered(tensor.number<std::int32_t>(TensorTable::data_type)),
          .dims = read_run(tensor, TensorTable::dims, outline_.sizes),
          .top_level = depth == 0};
      outline_.add(outline_.weights, weight);
    });
    graph.each<FlatTable>(GraphTable::sparse_initializers, [&](FlatTable tensor) {
      const auto name = tensor.table(SparseTensorTable::values).text(TensorTable::name);
      outline_.add(outline_.weights, {.name = name, .top_level = depth == 0});
    });
    graph.each<FlatTable>(GraphTable::nodes, [&](FlatTable node) { read_node(node, depth); });
  }

  void read_node(FlatTable table, int depth) {
    Outline::Node node{.op = table.text(NodeTable::op_type),
                       .domain = plain_domain(table.text(NodeTable::domain)),
                       .inputs = read_run(table, NodeTable::inputs, outline_.input_names),
                       .outputs = read_run(table, NodeTable::outputs, outline_.output_names)};
    table.each<FlatTable>(NodeTable::attributes, [&](FlatTable attribute) {
      const std::string_view name = attribute.text(AttributeTable::name);
      if (name == "axis" || name == "gather_axis") {
        node.axis = attribute.number<std::int64_t>(AttributeTable::i);
      }
      if (const FlatTable graph = attribute.table(AttributeTable::g)) read_graph(graph, depth + 1);
    });
    outline_.add(outline_.nodes, node);
  }

  template <class T>
  Outline::Run read_run(FlatTable table, Slot slot, std::vector<T>& list) {
    const std::size_t first = list.size();
    table.each<T>(slot, [&](T item) { outline_.add(list, item); });
    return {first, list.size() - first};
  }

  Outline outline_;
};

}  // namespace

bool is_ort_format(std::string_view bytes) {
  // The zeros are the top of the root table's offset. Without them, an .onnx file whose producer
  // is "ORTModule" would match.
  return bytes.size() >= 8 && bytes.substr(2, 6) == std::string_view("\0\0ORTM", 6);
}

Outline read_ort(std::string_view bytes) {
  FlatBuffer buffer(bytes);
  return OrtReader().read(FlatTable(buffer, buffer.follow(0)));
}

}  // namespace ortwise::model
