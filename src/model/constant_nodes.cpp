#include "model/constant_nodes.hpp"

#include <utility>

#include <fmt/core.h>
#include <protozero/pbf_writer.hpp>

#include <ortwise/tensor.hpp>

namespace ortwise::model {
namespace {

using namespace onnx;
using Strings = std::vector<std::string>;

std::string encode(Field field, std::string_view bytes) {
  std::string encoded;
  protozero::pbf_writer(encoded).add_bytes(number_of(field), bytes.data(), bytes.size());
  return encoded;
}

std::string encode(Field field, std::int64_t value) {
  std::string encoded;
  protozero::pbf_writer(encoded).add_int64(number_of(field), value);
  return encoded;
}

enum class AttributeType { real = 1, integer = 2, tensor = 4 };

std::string attribute_header(std::string_view name, AttributeType type) {
  return encode(AttributeProto::name, name) +
         encode(AttributeProto::type, static_cast<std::int64_t>(type));
}

std::string integer_attribute(std::string_view name, std::int64_t value) {
  return attribute_header(name, AttributeType::integer) + encode(AttributeProto::i, value);
}

std::string real_attribute(std::string_view name, float value) {
  std::string encoded = attribute_header(name, AttributeType::real);
  protozero::pbf_writer(encoded).add_float(number_of(AttributeProto::f), value);
  return encoded;
}

std::string value_attribute(DType dtype, const Shape& shape, std::string tensor) {
  for (const std::int64_t size : shape) tensor += encode(TensorProto::dims, size);
  tensor += encode(TensorProto::data_type, static_cast<std::int64_t>(dtype));
  return attribute_header("value", AttributeType::tensor) + encode(AttributeProto::t, tensor);
}

std::string one_float(float value, const Shape& shape) {
  std::string data;
  protozero::pbf_writer(data).add_packed_float(number_of(TensorProto::float_data), &value,
                                               &value + 1);
  return value_attribute(DType::float32, shape, std::move(data));
}

std::string integers(const Shape& values) {
  std::string data;
  protozero::pbf_writer(data).add_packed_int64(number_of(TensorProto::int64_data), values.begin(),
                                               values.end());
  return value_attribute(DType::int64, {std::ssize(values)}, std::move(data));
}

// Keeps the rest, so that an attribute which a function's caller supplies still comes through.
std::string renamed(Message attribute, std::string_view name) {
  return std::string(attribute.bytes()) + encode(AttributeProto::name, name);
}

class Replacement {
 public:
  Replacement(Message node, std::int64_t opset)
      : node_(node),
        opset_(opset),
        op_(node.text(NodeProto::op_type)),
        input_(node.text(NodeProto::input)),
        output_(node.text(NodeProto::output)),
        dtype_(attribute("dtype")) {}

  Strings build() {
    const bool type_follows_input = !input_.empty() && dtype_.bytes().empty();
    // ConstantOfShape came with opset 9, and CastLike with 15.
    if (op_ == "Multinomial") {
      cast(first_classes(), DType::int32);
    } else if (opset_ < 9 || (type_follows_input && opset_ < 15)) {
      draw_from_one_point();
    } else {
      const std::string shape = input_.empty() ? stated("shape") : add("Shape", {input_});
      const std::string filled = add("ConstantOfShape", {shape}, {one_float(value(), {1})});
      if (type_follows_input) {
        add_to(output_, "CastLike", {filled, input_}, {});
      } else {
        cast(filled, DType::float32);
      }
    }
    return std::move(nodes_);
  }

 private:
  // Likely under the distribution, and by default not zero, which would hide what it multiplies.
  [[nodiscard]] float value() const {
    const auto real = [&](std::string_view name, float otherwise) {
      return attribute(name).real(AttributeProto::f, otherwise);
    };
    if (op_ == "Bernoulli") return 1;
    if (op_.starts_with("RandomNormal")) return real("mean", 0) + (real("scale", 1) / 2);
    return (real("low", 0) * 0.25F) + (real("high", 1) * 0.75F);
  }

  // Class 0, in the shape [batch, sample_size].
  std::string first_classes() {
    const std::string batch = add("Gather", {add("Shape", {input_}), constant(integers({0}))});
    const Message size = attribute("sample_size");
    const std::string samples =
        size.has(AttributeProto::ref_attr_name)
            ? add("Reshape", {constant(renamed(size, "value_int")), constant(integers({1}))})
            : constant(integers({size.integer(AttributeProto::i, 1)}));
    const std::string shape = add("Concat", {batch, samples}, {integer_attribute("axis", 0)});
    return add("Tile", {constant(one_float(0, {1, 1})), shape});
  }

  // The last resort, since some providers refuse a range of no width.
  void draw_from_one_point() {
    Strings attributes{real_attribute("low", value()), real_attribute("high", value())};
    if (!dtype_.bytes().empty()) attributes.emplace_back(dtype_.bytes());
    if (input_.empty()) {
      attributes.emplace_back(attribute("shape").bytes());
      add_to(output_, "RandomUniform", {}, attributes);
    } else {
      add_to(output_, "RandomUniformLike", {input_}, attributes);
    }
  }

  // The list of integers in that attribute, as a tensor.
  std::string stated(std::string_view name) {
    const Message list = attribute(name);
    if (list.has(AttributeProto::ref_attr_name)) return constant(renamed(list, "value_ints"));
    Shape values;
    for (auto fields = list.reader(); fields.next();) {
      if (fields.tag_and_type() == AttributeProto::ints) {
        values.push_back(fields.get_int64());
      } else if (fields.tag_and_type() == AttributeProto::packed_ints) {
        for (const std::int64_t item : fields.get_packed_int64()) values.push_back(item);
      } else {
        fields.skip();
      }
    }
    return constant(integers(values));
  }

  void cast(const std::string& from, DType otherwise) {
    add_to(output_, "Cast", {from},
           {dtype_.bytes().empty() ? integer_attribute("to", static_cast<std::int64_t>(otherwise))
                                   : renamed(dtype_, "to")});
  }

  [[nodiscard]] Message attribute(std::string_view name) const {
    Message found;
    node_.each(NodeProto::attribute, [&](std::string_view bytes) {
      if (Message(bytes).text(AttributeProto::name) == name) found = Message(bytes);
    });
    return found;
  }

  std::string constant(const std::string& value) { return add("Constant", {}, {value}); }

  std::string add(std::string_view op, const Strings& inputs, const Strings& attributes = {}) {
    std::string output = fmt::format("{}/ortwise_constant_{}", output_, nodes_.size());
    add_to(output, op, inputs, attributes);
    return output;
  }

  void add_to(std::string_view output, std::string_view op, const Strings& inputs,
              const Strings& attributes) {
    std::string& node = nodes_.emplace_back();
    for (const std::string& input : inputs) node += encode(NodeProto::input, input);
    node += encode(NodeProto::output, output) + encode(NodeProto::op_type, op);
    for (const std::string& item : attributes) node += encode(NodeProto::attribute, item);
  }

  Message node_;
  std::int64_t opset_;
  std::string_view op_;
  std::string input_;
  std::string_view output_;
  Message dtype_;
  Strings nodes_;
};

}  // namespace

std::vector<std::string> constant_nodes(Message node, std::int64_t opset) {
  return Replacement(node, opset).build();
}

}  // namespace ortwise::model
