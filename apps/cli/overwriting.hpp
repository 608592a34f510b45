#pragma once

#include <string>
#include <vector>

#include <ortwise/model.hpp>

#include "cli/model_flags.hpp"
#include "support/os/files.hpp"

// A command checks here, before it does any work, that it may write the file that it was told to.
// Links and other spellings of a path count as the file itself.
namespace ortwise::cli {

/// For a command that opens a model. `also_read` are further inputs, and `variants` further models.
/// Throws usage if `output` is a file that the command depends on, and io if it cannot be written.
void expect_safe_output(const os::Path& output, const ModelFlags& flags, const Model& model,
                        const std::vector<std::string>& also_read = {},
                        const std::vector<std::string>& variants = {});

/// The same for an export of plans. `model` is the file that chose them, or any other text.
void expect_safe_export(const os::Path& output, const os::Path& model);

/// The same for a command that reads all of `folder`, which may be empty.
void expect_safe_capture(const os::Path& output, const os::Path& folder);

}  // namespace ortwise::cli
