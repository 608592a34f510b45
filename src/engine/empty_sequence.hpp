#pragma once

#include <ortwise/model.hpp>

#include "engine/values.hpp"

namespace ortwise::engine {

/// For that input, whose type says what the sequence is empty of. Throws runtime::Failure.
[[nodiscard]] OwnedValue empty_sequence(runtime::Runtime& runtime, const ValueInfo& declared);

}  // namespace ortwise::engine
