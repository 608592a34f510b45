#pragma once

#include <ortwise/model.hpp>

namespace ortwise::model {

/// The model itself, or an equivalent copy if it has a GRU, LSTM or RNN with `layout = 1`. The CPU
/// provider refuses those, so nothing would notice that some other providers ignore the attribute.
[[nodiscard]] Model time_major(const Model& model);

}  // namespace ortwise::model
