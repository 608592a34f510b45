#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/message.hpp"
#include "model/model.hpp"

// For .onnx models, subgraphs and functions included. These throw bad_model if the file has
// changed.
namespace ortwise::model {

using NodeTest = bool (*)(onnx::Message node);
/// The encoded nodes that stand in for one. `opset` is the default domain's where it stands.
using StandIns = std::vector<std::string> (*)(onnx::Message node, std::int64_t opset);

[[nodiscard]] bool has_node(const Model& model, NodeTest test);

/// A copy in memory, with stand-ins for the nodes that pass the test.
[[nodiscard]] std::shared_ptr<Model::Impl> with_stand_ins(const Model& model, NodeTest test,
                                                          StandIns stand_ins);

}  // namespace ortwise::model
