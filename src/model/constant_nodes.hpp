#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/message.hpp"

namespace ortwise::model {

/// Encoded nodes that give the output of the random `node` one fixed value, in the same type and
/// shape. `opset` is the default domain's where the node stands.
[[nodiscard]] std::vector<std::string> constant_nodes(onnx::Message node, std::int64_t opset);

}  // namespace ortwise::model
