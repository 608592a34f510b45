#pragma once

#include <cstdint>

#include <ortwise/model.hpp>

#include "os/files.hpp"

namespace ortwise::model {

/// Writes an .onnx model so that it needs none of the original's files. External weights move
/// into it while it stays under `most_inline` bytes, and otherwise to `file` + ".data". Throws io.
void save_standalone(const Model& model, const os::Path& file,
                     std::uint64_t most_inline = std::uint64_t{1} << 30U);

}  // namespace ortwise::model
