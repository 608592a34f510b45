#pragma once

#include <functional>
#include <vector>

#include <ortwise/tune.hpp>

#include "decide/judge/reference.hpp"
#include "support/worker/message.hpp"

// Finds the layers that gain from ortwise's kernels, and the arithmetic that each can afford.
namespace ortwise::tuning {

struct SurveyRequest {
  /// The layers are timed on the first.
  std::vector<Inputs> samples;
  /// By sample: the error that it may show.
  std::vector<double> allowances;
  /// By sample, for `decide::judge_at_sizes`. Empty unless it is a generated one beside real ones.
  std::vector<std::vector<double>> sizes;
  /// Roughly how long it may take.
  double ms = 0;
};

/// The reference's samples, each with an allowance that leaves a margin below the tolerance.
[[nodiscard]] SurveyRequest survey_request(const Inputs& to_time, decide::Reference& reference,
                                           double tolerance);

/// In the engine's worker, which must have `survey_jobs`. The candidate is for the CPU, and its
/// recipe is exact. Throws Error or worker::Lost.
[[nodiscard]] std::vector<Layer> survey_layers(engine::RemoteEngine& worker, const Model& model,
                                               const Candidate& candidate,
                                               const SurveyRequest& request);

[[nodiscard]] worker::Jobs survey_jobs();

/// The pass that gives the layers their arithmetic. It has no parameters if none gains.
[[nodiscard]] Pass kernels_pass_for(const std::vector<Layer>& layers);

}  // namespace ortwise::tuning
