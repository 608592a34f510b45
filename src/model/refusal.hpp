#pragma once

#include <string>
#include <string_view>

#include "model/outline.hpp"
#include "support/os/files.hpp"

namespace ortwise::model {

/// Throws bad_model: "cannot open `display_name`".
[[noreturn]] void refuse(std::string_view display_name, std::string cause, std::string remedy);

/// Throws bad_model unless `file` leads to a regular file.
void expect_model_file(const os::Path& file);

/// Throws bad_model, saying what `bytes` are, if not a model, or else what is wrong with them.
[[noreturn]] void refuse_contents(std::string_view display_name, std::string_view bytes,
                                  const Malformed& flaw);

[[nodiscard]] bool is_lfs_pointer(std::string_view bytes);

}  // namespace ortwise::model
