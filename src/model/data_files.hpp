#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include <ortwise/model.hpp>

#include "support/os/files.hpp"

// The .pb files in which ONNX's tests and its model zoo keep inputs and outputs. Such a file does
// not say whether it is a tensor, a sequence, a map or an optional, so `declared` decides.
// These throw bad_input, or io for a file that cannot be opened.
namespace ortwise::model {

/// `file` names it in errors, and external data lies beside that.
[[nodiscard]] Value decode_data(std::string_view bytes, const ValueInfo& declared,
                                const os::Path& file);
[[nodiscard]] Value read_data_file(const os::Path& file, const ValueInfo& declared);

/// For the input that the file's contents name, else the Nth for input_N.pb, else the only one.
[[nodiscard]] Input read_data_input(const Model& model, const os::Path& file);

/// The input_N.pb files in a folder, by N.
[[nodiscard]] std::multimap<std::size_t, os::Path> data_set_files(const os::Path& folder);
/// Reads those of a test_data_set folder.
[[nodiscard]] Inputs read_data_set(const Model& model, const os::Path& folder);

/// The input for a file that names none. Throws if the model has several.
[[nodiscard]] const ValueInfo& only_input(const Model& model, const std::string& file);

}  // namespace ortwise::model
