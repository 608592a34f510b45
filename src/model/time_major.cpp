#include "model/time_major.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "model/node_rewriter.hpp"
#include "model/outline.hpp"
#include "model/rewriting.hpp"

namespace ortwise::model {
namespace {

using namespace onnx;

bool is_recurrent(std::string_view op) { return op == "GRU" || op == "LSTM" || op == "RNN"; }

bool puts_batch_first(Message attribute) {
  return attribute.text(AttributeProto::name) == "layout" &&
         attribute.integer(AttributeProto::i) == 1;
}

bool is_batch_major(Message node) {
  if (!is_recurrent(node.text(NodeProto::op_type))) return false;
  bool found = false;
  node.each(NodeProto::attribute,
            [&](std::string_view bytes) { found |= puts_batch_first(Message(bytes)); });
  return found && plain_domain(node.text(NodeProto::domain)).empty();
}

std::string transpose(std::string_view from, std::string_view to, const Shape& order) {
  constexpr int list_of_integers = 7;
  std::string perm;
  protozero::pbf_writer attribute(perm);
  attribute.add_string(number_of(AttributeProto::name), "perm");
  attribute.add_enum(number_of(AttributeProto::type), list_of_integers);
  attribute.add_packed_int64(number_of(AttributeProto::packed_ints), order.begin(), order.end());
  std::string node;
  add_field(node, NodeProto::input, from);
  add_field(node, NodeProto::output, to);
  add_field(node, NodeProto::op_type, "Transpose");
  add_field(node, NodeProto::attribute, perm);
  return node;
}

std::vector<std::string> between_transposes(Message node, std::int64_t /*opset*/) {
  // X, initial_h and initial_c.
  constexpr std::array<std::size_t, 3> batched_inputs{0, 5, 6};
  const Shape swapped{1, 0, 2};
  const Shape sequence_order{2, 0, 1, 3};
  std::string changed = with_only(node, [](Field field) {
    return field != NodeProto::input && field != NodeProto::output && field != NodeProto::attribute;
  });
  node.each(NodeProto::attribute, [&](std::string_view bytes) {
    if (!puts_batch_first(Message(bytes))) add_field(changed, NodeProto::attribute, bytes);
  });

  // An omitted operand has no name. Only an output's is sure to be this node's alone.
  std::string unique;
  std::vector<std::string> after;
  std::size_t index = 0;
  node.each(NodeProto::output, [&](std::string_view name) {
    const bool is_sequence = index++ == 0;
    if (name.empty()) return add_field(changed, NodeProto::output, "");
    unique = fmt::format("{}/ortwise_time_major", name);
    after.push_back(transpose(unique, name, is_sequence ? sequence_order : swapped));
    add_field(changed, NodeProto::output, unique);
  });
  if (after.empty()) return {};

  std::vector<std::string> nodes;
  index = 0;
  node.each(NodeProto::input, [&](std::string_view name) {
    const bool batched = std::ranges::count(batched_inputs, index++) > 0;
    if (name.empty() || !batched) return add_field(changed, NodeProto::input, name);
    const std::string turned = fmt::format("{}_{}", unique, index);
    nodes.push_back(transpose(name, turned, swapped));
    add_field(changed, NodeProto::input, turned);
  });
  nodes.push_back(std::move(changed));
  nodes.insert(nodes.end(), after.begin(), after.end());
  return nodes;
}

}  // namespace

Model time_major(const Model& model) {
  const bool recurrent = std::ranges::any_of(
      model.info().operators, [](const auto& entry) { return is_recurrent(entry.first); });
  if (!recurrent || model.impl().ort_format || !has_node(model, is_batch_major)) return model;
  return Model(with_stand_ins(model, is_batch_major, between_transposes));
}

}  // namespace ortwise::model
