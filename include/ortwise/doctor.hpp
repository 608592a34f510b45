#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <ortwise/finding.hpp>
#include <ortwise/model.hpp>
#include <ortwise/options.hpp>

namespace ortwise {

/// Why this machine's accelerators are or are not usable, worst first. A provider or a requirement
/// that `options` names and that cannot work is an error; otherwise it is a warning.
std::vector<Finding> doctor(const Options& options = {});

/// The same, and then what each provider makes of this model. Unless `reduce_to` is empty, the
/// smallest model that shows each wrong answer is written under it, with its inputs.
std::vector<Finding> doctor(const Model& model, const Options& options = {},
                            const std::filesystem::path& reduce_to = {});

/// {"findings": [...]}, as `ortwise doctor --json` prints them.
std::string to_json(const std::vector<Finding>& findings);

}  // namespace ortwise
