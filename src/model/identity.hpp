#pragma once

#include <ortwise/model.hpp>

namespace ortwise::model {

/// y = Identity(x), of any shape: the least that a provider can be asked to load.
[[nodiscard]] Model identity_model(DType dtype);

}  // namespace ortwise::model
