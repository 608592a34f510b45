#include "graph/copies.hpp"

#include <algorithm>

#include "graph/graph.hpp"
#include "model/model.hpp"

namespace ortwise::graph {
namespace {

bool is_recurrent(std::string_view op) { return op == "GRU" || op == "LSTM" || op == "RNN"; }

void put_between_transposes(Graph& graph, Node& node) {
  const auto transposed = [&](Value* value, Shape order) {
    return graph.add("Transpose", {value}, {{"perm", std::move(order)}});
  };
  node.unset("layout");
  // X, initial_h and initial_c.
  for (const std::size_t i : {0U, 5U, 6U}) {
    if (Value* input = node.input(i)) graph.set_input(node, i, transposed(input, {1, 0, 2}));
  }
  for (Value* output : node.outputs) {
    if (output == nullptr) continue;
    const bool is_sequence = output == node.output();
    graph.replace(output, transposed(output, is_sequence ? Shape{2, 0, 1, 3} : Shape{1, 0, 2}));
  }
}

// Gives a random node's output one fixed value, in the same type and shape.
class Steadier {
 public:
  Steadier(Graph& graph, const Node& node)
      : graph_(graph), node_(node), input_(node.input(0)), dtype_(node.attribute("dtype")) {}

  Value* build() {
    if (node_.op == "Multinomial") return cast(first_classes(), DType::int32);
    const bool type_follows_input = input_ != nullptr && dtype_ == nullptr;
    // ConstantOfShape came with opset 9, and CastLike with 15.
    if (graph_.opset() < (type_follows_input ? 15 : 9)) return draw_from_one_point();
    Value* shape = input_ != nullptr ? graph_.add("Shape", {input_}) : stated_shape();
    const Weight fill = Tensor::from(std::vector{value()}, {1});
    Value* filled = graph_.add("ConstantOfShape", {shape}, {{"value", fill}});
    return type_follows_input ? graph_.add("CastLike", {filled, input_})
                              : cast(filled, DType::float32);
  }

 private:
  // Likely under the distribution, and by default not zero, which would hide what it multiplies.
  [[nodiscard]] float value() const {
    if (node_.op == "Bernoulli") return 1;
    if (node_.op.starts_with("RandomNormal")) {
      return node_.get("mean", 0.0F) + (node_.get("scale", 1.0F) / 2);
    }
    return (node_.get("low", 0.0F) * 0.25F) + (node_.get("high", 1.0F) * 0.75F);
  }

  // Class 0, in the shape [batch, sample_size].
  Value* first_classes() {
    Value* batch = graph_.add("Gather", {graph_.add("Shape", {input_}), integers({0})});
    const Attribute* size = node_.attribute("sample_size");
    Value* samples = size != nullptr && size->is_reference
                         ? graph_.add("Reshape", {constant(*size, "value_int"), integers({1})})
                         : integers({node_.integer("sample_size", 1)});
    Value* shape = graph_.add("Concat", {batch, samples}, {{"axis", std::int64_t{0}}});
    Value* zero = graph_.add_weight("ortwise/zero", Tensor::zeros(DType::float32, {1, 1}));
    return graph_.add("Tile", {zero, shape});
  }

  // The last resort, since some providers refuse a range of no width.
  Value* draw_from_one_point() {
    std::vector<Attribute> attributes{{"low", value()}, {"high", value()}};
    for (const Attribute* kept : {dtype_, node_.attribute("shape")}) {
      if (kept != nullptr) attributes.push_back(*kept);
    }
    return graph_.add(input_ != nullptr ? "RandomUniformLike" : "RandomUniform", node_.reads(),
                      std::move(attributes));
  }

  Value* stated_shape() {
    const Attribute* shape = node_.attribute("shape");
    return shape != nullptr && shape->is_reference ? constant(*shape, "value_ints")
                                                   : integers(node_.get("shape", Shape()));
  }

  Value* cast(Value* from, DType otherwise) {
    Attribute to =
        dtype_ != nullptr ? *dtype_ : Attribute{"", static_cast<std::int64_t>(otherwise)};
    to.name = "to";
    return graph_.add("Cast", {from}, {std::move(to)});
  }

  // For an attribute that a function's caller supplies.
  Value* constant(Attribute reference, std::string kind) {
    reference.name = std::move(kind);
    return graph_.add("Constant", {}, {std::move(reference)});
  }

  Value* integers(const Shape& values) {
    return graph_.add_weight("ortwise/sizes", Tensor::from(values, {std::ssize(values)}));
  }

  Graph& graph_;
  const Node& node_;
  Value* input_;
  const Attribute* dtype_;
};

// A weight may start at any byte of its file. These operators only copy it, or hand it to MLAS.
bool needs_no_alignment(const Value& weight) {
  const auto is_lenient = [](const Node* node) {
    return node->is("MatMul") || node->is("Conv") || node->is("ConvTranspose") ||
           node->is("Gather");
  };
  return weight.dtype == DType::int8 || weight.dtype == DType::uint8 ||
         (weight.dtype == DType::float32 && std::ranges::all_of(weight.readers, is_lenient));
}

}  // namespace

Model with_input_shapes(const Model& model, const std::map<std::string, Shape>& shapes) {
  if (model.impl().ort_format) return model;
  Document document(model);
  for (Value* input : document.main().inputs()) {
    if (shapes.contains(input->name)) input->shape = dimensions(shapes.at(input->name));
  }
  return document.to_model();
}

Model time_major(const Model& model) {
  const bool recurrent = std::ranges::any_of(
      model.info().operators, [](const auto& entry) { return is_recurrent(entry.first); });
  if (!recurrent || model.impl().ort_format) return model;
  Document document(model);
  bool changed = false;
  document.each_graph([&](Graph& graph) {
    for (Node* node : graph.nodes()) {
      if (!is_recurrent(node->op) || !node->domain.empty()) continue;
      if (node->integer("layout", 0) != 1) continue;
      put_between_transposes(graph, *node);
      changed = true;
    }
  });
  return changed ? document.to_model() : model;
}

Model with_weights_in_place(const Model& model) {
  constexpr std::uint64_t worth_it = std::uint64_t{1} << 20U;
  const Model::Impl& source = model.impl();
  // Older runtimes do not find a subgraph's external data for a model in memory.
  const auto has = [&](const char* op) { return source.info.operators.contains(op); };
  if (source.file.empty() || source.ort_format || !source.info.external_data.empty() ||
      source.total_bytes < worth_it || has("If") || has("Loop") || has("Scan")) {
    return model;
  }
  try {
    const Document document(model);
    InPlace in_place{canonical(source.file).parent_path()};
    for (const Value* value : document.main().values()) {
      if (value->weight && needs_no_alignment(*value))
        in_place.weights.insert(&value->weight->source());
    }
    return Model(document.to_impl(Document::Sidecar::keep, in_place));
  } catch (const std::runtime_error&) {
    return model;
  }
}

std::optional<Model> without_links(const Model& model) {
  const Model::Impl& source = model.impl();
  if (source.info.external_data.empty()) return std::nullopt;
  const os::Path named = canonical(source.data_folder);
  os::Path folder = named;
  bool has_link = false;
  for (const std::string& location : source.info.external_data) {
    const os::Path file = canonical(named / location);
    has_link |= file != (named / location).lexically_normal();
    while (std::ranges::mismatch(folder, file).in1 != folder.end() && folder.has_relative_path()) {
      folder = folder.parent_path();
    }
  }
  if (!has_link) return std::nullopt;
  return Model(Document(model).to_impl(Document::Sidecar::keep, {folder}));
}

std::optional<Model> without_randomness(const Model& model) {
  if (model.impl().ort_format) return std::nullopt;
  Document document(model);
  document.each_graph([](Graph& graph) {
    for (const Node* node : graph.nodes()) {
      if (!model::is_random_operator(node->op) || !node->domain.empty()) continue;
      if (Value* output = node->output()) graph.replace(output, Steadier(graph, *node).build());
    }
  });
  auto copy = document.to_impl();
  copy->random = false;
  return Model(std::move(copy));
}

}  // namespace ortwise::graph
