#include <algorithm>
#include <map>

#include "graph/inference.hpp"
#include "graph/match.hpp"
#include "support/base/tensors.hpp"

// ONNX Runtime has its blocked layout only for 2-D convolutions, so a 1-D one gets a height of 1:
// Squeeze(Conv(Unsqueeze(x))). The layout, and the fusion of what follows, would end at the
// Squeeze. So the Squeeze is moved on past each elementwise node, until the next convolution
// cancels it.
namespace ortwise::graph {
namespace {

constexpr std::int64_t height = 2;

bool is_conv1d(const Node& node) {
  const Weight* weight = node.is("Conv") ? constant(node.input(1)) : nullptr;
  return weight != nullptr && weight->dtype() == DType::float32 && weight->shape().size() == 3 &&
         node.input(0) != nullptr && node.get("pads", Shape(2)).size() == 2;
}

// Such a node is better after the Unsqueeze, where it can be fused with what reads it.
bool is_activation_for_convs(const Graph& graph, const Value& x) {
  const Node* node = x.producer;
  return node != nullptr && node->graph == &graph && node->inputs.size() == 1 &&
         is_elementwise(*node) && !x.is_output &&
         std::ranges::all_of(x.readers, [&](const Node* reader) {
           return is_conv1d(*reader) && reader->input(0) == &x;
         });
}

Value* add_tall_weight(Graph& graph, const Value* value) {
  const Tensor flat = constant(value)->tensor();
  Shape shape = flat.shape();
  shape.insert(shape.end() - 1, 1);
  return graph.add_weight(source(value)->name,
                          TensorAccess::make(flat.dtype(), shape, flat.size(),
                                             TensorAccess::data(flat), TensorAccess::owner(flat)));
}

class Lifter {
 public:
  Value* operator()(Graph& graph, const Node& node) {
    Value* tall = is_conv1d(node) ? convolve(graph, node) : carry_on(graph, node);
    if (tall == nullptr) return nullptr;
    // A layer is known by this name, once ONNX Runtime has renamed its weights.
    graph.rename(tall, node.output()->name + "/2d");
    Value* flat = add_squeeze(graph, tall, height);
    squeezed_[flat] = tall;
    return flat;
  }

  std::size_t convolutions = 0;

 private:
  Value* convolve(Graph& graph, const Node& conv) {
    std::vector<Attribute> attributes = conv.attributes;
    for (Attribute& attribute : attributes) {
      auto* sizes = std::get_if<Shape>(&attribute.content);
      if (sizes == nullptr || sizes->empty()) continue;
      *sizes = attribute.name == "pads" ? Shape{0, sizes->front(), 0, sizes->back()}
                                        : Shape{1, sizes->front()};
    }
    std::vector<Value*> inputs = conv.inputs;
    inputs[0] = padded(graph, inputs[0]);
    inputs[1] = add_tall_weight(graph, inputs[1]);
    ++convolutions;
    return graph.add("Conv", inputs, attributes);
  }

  // A Pad stays next to its convolution, into which ONNX Runtime folds it.
  Value* padded(Graph& graph, Value* x) {
    const Node* pad = made_only_by(x, "Pad");
    if (pad == nullptr || pad->input(0) == nullptr || pad->input(1) == nullptr ||
        pad->input(3) != nullptr) {
      return tall(graph, x);
    }
    // Exporters compute the amounts, so they are rearranged by nodes as well.
    std::vector<Value*> inputs = pad->inputs;
    Value* and_zero =
        graph.add("Concat", {inputs[1], add_integers(graph, {0})}, {{"axis", std::int64_t{0}}});
    inputs[0] = tall(graph, inputs[0]);
    inputs[1] = graph.add("Gather", {and_zero, add_integers(graph, {0, 1, 6, 2, 3, 4, 6, 5})});
    return graph.add("Pad", inputs, pad->attributes);
  }

  Value* carry_on(Graph& graph, const Node& node) {
    const auto is_squeezed = [&](Value* x) {
      return x != nullptr && squeezed_.contains(x) && x->graph == &graph;
    };
    if (node.outputs.size() != 1 || std::ranges::none_of(node.inputs, is_squeezed)) return nullptr;
    std::vector<Value*> inputs = node.inputs;
    if (node.is("BatchNormalization") && node.integer("spatial", 1) == 1) {
      if (!is_squeezed(inputs[0])) return nullptr;
      inputs[0] = squeezed_[inputs[0]];
      return graph.add(node.op, inputs, node.attributes);
    }
    if (!is_elementwise(node) && (!node.is("Concat") || node.integer("axis", 0) != 1)) {
      return nullptr;
    }
    const auto can_follow = [&](Value* x) {
      if (const Weight* weight = constant(x)) {
        return weight->dtype() == DType::float32 && weight->shape().size() <= 3;
      }
      if (x == nullptr || squeezed_.contains(x) || unsqueezed_.contains({&graph, source(x)}))
        return true;
      const auto shape = shape_of(x);
      return shape && shape->size() == 3;
    };
    if (!std::ranges::all_of(inputs, can_follow)) return nullptr;
    for (Value*& x : inputs) {
      if (const Weight* weight = constant(x)) {
        if (weight->shape().size() >= 2) x = add_tall_weight(graph, x);
      } else if (x != nullptr) {
        x = tall(graph, x);
      }
    }
    return graph.add(node.op, inputs, node.attributes, node.domain);
  }

  // `x` must have three axes.
  Value* tall(Graph& graph, Value* x) {
    if (squeezed_.contains(x)) return squeezed_[x];
    x = source(x);
    Value*& made = unsqueezed_[{&graph, x}];
    if (made != nullptr) return made;
    if (is_activation_for_convs(graph, *x)) {
      const Node& node = *x->producer;
      return made = graph.add(node.op, {tall(graph, node.input(0))}, node.attributes, node.domain);
    }
    return made = add_unsqueeze(graph, x, height);
  }

  // From values with three axes to their forms with four.
  std::map<const Value*, Value*> squeezed_;
  std::map<std::pair<const Graph*, const Value*>, Value*> unsqueezed_;
};

std::size_t lift(Document& model, const PassContext& context) {
  expect_no_parameters(context);
  Lifter lifter;
  rewrite(model, std::ref(lifter));
  return lifter.convolutions;
}

}  // namespace

PassSpec conv1d_as_2d_pass() {
  return {.name = "conv1d-as-2d",
          .summary = "1-D convolutions become 2-D, which have ONNX Runtime's blocked layout",
          .apply = lift};
}

}  // namespace ortwise::graph
