#pragma once

#include <cstddef>
#include <optional>

#include "graph/graph.hpp"

// Most files declare the types of their inputs and outputs only. These work out what they can of a
// value's from the few nodes before it. They trust what the file declares, and guess nothing.
namespace ortwise::graph {

/// Unset if the rank is unknown. A size that is unknown is -1.
[[nodiscard]] std::optional<Shape> shape_of(const Value* value);
/// The value has this many axes or more.
[[nodiscard]] std::size_t least_rank(const Value* value);
[[nodiscard]] DType dtype_of(const Value* value);

/// Whether broadcasting against a constant of one element is sure to add no axes to `value`.
[[nodiscard]] bool keeps_shape(const Value* scalar, const Value* value);

}  // namespace ortwise::graph
