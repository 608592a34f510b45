#pragma once

#include <cstdint>

#include <protozero/pbf_reader.hpp>

// The fields of onnx.proto that ortwise uses, each as its number and wire type. A field that comes
// with another wire type matches nothing and is skipped, as protobuf skips it.
namespace ortwise::model::onnx {

using Field = std::uint32_t;

constexpr Field varint(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}
constexpr Field delimited(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}
constexpr Field fixed32(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed32);
}
constexpr std::uint32_t number_of(Field field) { return field >> 3U; }

struct ModelProto {
  static constexpr Field ir_version = varint(1);
  static constexpr Field producer_name = delimited(2);
  static constexpr Field producer_version = delimited(3);
  static constexpr Field domain = delimited(4);
  static constexpr Field model_version = varint(5);
  static constexpr Field doc_string = delimited(6);
  static constexpr Field graph = delimited(7);
  static constexpr Field opset_import = delimited(8);
  static constexpr Field metadata_props = delimited(14);
  static constexpr Field functions = delimited(25);
};

struct OperatorSetIdProto {
  static constexpr Field domain = delimited(1);
  static constexpr Field version = varint(2);
};

struct StringStringEntryProto {
  static constexpr Field key = delimited(1);
  static constexpr Field value = delimited(2);
};

struct FunctionProto {
  static constexpr Field name = delimited(1);
  static constexpr Field input = delimited(4);
  static constexpr Field output = delimited(5);
  static constexpr Field node = delimited(7);
  static constexpr Field opset_import = delimited(9);
  static constexpr Field domain = delimited(10);
  static constexpr Field attribute_proto = delimited(11);
  static constexpr Field value_info = delimited(12);
};

struct GraphProto {
  static constexpr Field node = delimited(1);
  static constexpr Field name = delimited(2);
  static constexpr Field initializer = delimited(5);
  static constexpr Field doc_string = delimited(10);
  static constexpr Field input = delimited(11);
  static constexpr Field output = delimited(12);
  static constexpr Field value_info = delimited(13);
  static constexpr Field sparse_initializer = delimited(15);
};

struct NodeProto {
  static constexpr Field input = delimited(1);
  static constexpr Field output = delimited(2);
  static constexpr Field name = delimited(3);
  static constexpr Field op_type = delimited(4);
  static constexpr Field attribute = delimited(5);
  static constexpr Field doc_string = delimited(6);
  static constexpr Field domain = delimited(7);
  static constexpr Field metadata_props = delimited(9);
};

struct AttributeProto {
  enum class Type {
    real = 1,
    integer = 2,
    text = 3,
    tensor = 4,
    graph = 5,
    reals = 6,
    integers = 7,
    graphs = 10,
  };

  static constexpr Field name = delimited(1);
  static constexpr Field f = fixed32(2);
  static constexpr Field i = varint(3);
  static constexpr Field s = delimited(4);
  static constexpr Field t = delimited(5);
  static constexpr Field g = delimited(6);
  static constexpr Field floats = fixed32(7);
  static constexpr Field packed_floats = delimited(7);
  static constexpr Field ints = varint(8);
  static constexpr Field packed_ints = delimited(8);
  static constexpr Field tensors = delimited(10);
  static constexpr Field graphs = delimited(11);
  static constexpr Field type = varint(20);
  static constexpr Field ref_attr_name = delimited(21);
  static constexpr Field sparse_tensor = delimited(22);
  static constexpr Field sparse_tensors = delimited(23);
};

struct TensorProto {
  static constexpr Field dims = varint(1);
  static constexpr Field packed_dims = delimited(1);
  static constexpr Field data_type = varint(2);
  static constexpr Field segment = delimited(3);
  static constexpr Field float_data = delimited(4);
  static constexpr Field int32_data = delimited(5);
  static constexpr Field string_data = delimited(6);
  static constexpr Field int64_data = delimited(7);
  static constexpr Field name = delimited(8);
  static constexpr Field raw_data = delimited(9);
  static constexpr Field double_data = delimited(10);
  static constexpr Field uint64_data = delimited(11);
  static constexpr Field external_data = delimited(13);
  static constexpr Field data_location = varint(14);
};

struct SparseTensorProto {
  static constexpr Field values = delimited(1);
  static constexpr Field indices = delimited(2);
};

/// OptionalProto has the same fields, with at most one value.
struct SequenceProto {
  static constexpr Field name = delimited(1);
  static constexpr Field elem_type = varint(2);
  static constexpr Field tensor_values = delimited(3);
  static constexpr Field sequence_values = delimited(5);
  static constexpr Field map_values = delimited(6);
  static constexpr Field optional_values = delimited(7);
};

struct MapProto {
  static constexpr Field name = delimited(1);
  static constexpr Field key_type = varint(2);
  static constexpr Field keys = varint(3);
  static constexpr Field packed_keys = delimited(3);
  static constexpr Field string_keys = delimited(4);
  static constexpr Field values = delimited(5);
};

struct ValueInfoProto {
  static constexpr Field name = delimited(1);
  static constexpr Field type = delimited(2);
};

/// With the fields of the messages nested in it.
struct TypeProto {
  static constexpr Field tensor_type = delimited(1);
  static constexpr Field sequence_type = delimited(4);
  static constexpr Field map_type = delimited(5);
  static constexpr Field opaque_type = delimited(7);
  static constexpr Field sparse_tensor_type = delimited(8);
  static constexpr Field optional_type = delimited(9);

  static constexpr Field element_type = varint(1);
  static constexpr Field shape = delimited(2);
  static constexpr Field inner_type = delimited(1);
  static constexpr Field key_type = varint(1);
  static constexpr Field value_type = delimited(2);
};

struct TensorShapeProto {
  static constexpr Field dim = delimited(1);
  static constexpr Field dim_value = varint(1);
  static constexpr Field dim_param = delimited(2);
};

}  // namespace ortwise::model::onnx
