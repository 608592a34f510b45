#include <algorithm>
#include <array>
#include <utility>

#include "model/constant_nodes.hpp"
#include "model/model.hpp"
#include "model/node_rewriter.hpp"
#include "model/outline.hpp"

namespace ortwise::model {
namespace {

using namespace onnx;

bool is_random_node(Message node) {
  return is_random_operator(node.text(NodeProto::op_type)) &&
         plain_domain(node.text(NodeProto::domain)).empty();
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
  if (model.impl().ort_format) return std::nullopt;
  auto copy = with_stand_ins(model, is_random_node, constant_nodes);
  copy->random = false;
  return Model(std::move(copy));
}

}  // namespace ortwise::model
