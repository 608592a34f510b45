#pragma once

#include <string>
#include <utility>
#include <vector>

#include <ortwise/candidate.hpp>
#include <ortwise/model.hpp>

// The few of ONNX Runtime's config entries that the tuner sets by itself, and so that a plan may
// set. They change only how fast a session is. session.set_denormal_as_zero is not among them: it
// stays on the thread that opens the process's first session. Nor is session.x64quantprecision,
// which gives up speed for other answers.
namespace ortwise::engine {

/// What is being made faster.
enum class Phase { opening, running };

/// Those that can matter to a CPU session of this model and release, the likeliest gains first.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> tunable_entries(
    const ModelInfo& model, const SessionSettings& settings, int minor_version, Phase phase);

[[nodiscard]] bool is_tunable_entry(const std::string& key, const std::string& value);

}  // namespace ortwise::engine
