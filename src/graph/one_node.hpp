#pragma once

#include <optional>
#include <string>

#include <ortwise/model.hpp>

namespace ortwise::graph {

/// y = op(x), both of one type and of that shape, or of any.
[[nodiscard]] Model one_node_model(const std::string& op, DType dtype,
                                   const std::optional<Shape>& shape = std::nullopt);

/// y = a + b, for float vectors whose lengths are chosen at run time.
[[nodiscard]] Model sum_model();

/// y = SequenceEmpty(), for tensors of that type.
[[nodiscard]] Model empty_sequence_model(DType dtype);

}  // namespace ortwise::graph
