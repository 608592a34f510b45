#pragma once

#include <string>
#include <utility>
#include <vector>

#include <ortwise/tensor.hpp>

#include "os/files.hpp"

namespace ortwise::formats {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// What an .npy or .npz file holds, told apart by content, in native row-major order.
/// An .npy file gives one tensor with an empty name. Throws bad_input.
[[nodiscard]] NamedTensors read_numpy(const os::Path& file);

/// Both write by rename. Throw io.
void write_npy(const os::Path& file, const Tensor& tensor);
void write_npz(const os::Path& file, const NamedTensors& tensors);

}  // namespace ortwise::formats
