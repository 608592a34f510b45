#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "decide/judge/verdict.hpp"
#include "engine/remote.hpp"
#include "model/inputs.hpp"

namespace ortwise::decide {

struct Sample {
  Inputs inputs;
  /// The CPU's.
  std::vector<Value> outputs;
  double cpu_ms = 0;
  /// All of it came from the caller.
  bool real = false;
  /// The size that was guessed for its dynamic dimensions; 0 if nothing was guessed.
  std::int64_t guessed_size = 0;
  /// The CPU's own error on it, once `Reference::noise` has been called.
  Distances noise;
};

/// The CPU's answers, computed on demand in a worker and shared by all candidates.
class Reference {
 public:
  /// Uses the samples, shapes and limits in `options`, which must outlive it.
  Reference(Model model, Candidate cpu, const Options& options);
  ~Reference();

  [[nodiscard]] const Model& original() const { return model_; }
  /// What answers are compared on: the model, or its copy without randomness.
  [[nodiscard]] const Model& model();

  /// The caller's first, then generated ones, as many as fit the time budget. May be empty.
  [[nodiscard]] const std::deque<Sample>& samples();
  /// Adds a sample with larger guessed dimensions than any so far. False if there can be none.
  bool add_larger();

  /// Adds generated samples of exactly these shapes: a few, or one if the model is slow.
  void add_with_shapes(const std::map<std::string, Shape>& shapes);

  /// Why there are no samples.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  /// Whether that rules out comparing real calls too.
  [[nodiscard]] bool hopeless() const { return hopeless_; }
  /// Set if that is because its worker was stopped.
  [[nodiscard]] std::optional<worker::Lost::Why> stopped() const { return stopped_; }

  /// Measured once. `sample` is one of its own, or null.
  [[nodiscard]] Noise noise(const Sample* sample);

  /// For `judge_at_sizes`: by output, the smallest size on a real sample. Empty for a real one, and
  /// if there is none.
  [[nodiscard]] std::vector<double> sizes_for(const Sample& sample);

  /// Unset if the CPU fails now.
  [[nodiscard]] std::optional<double> time(const Sample& sample, double ms);

  /// Ends its worker, and keeps the answers.
  void rest();

  /// Inputs to try a candidate on when there are no answers to compare with.
  [[nodiscard]] std::optional<model::Completed> any_inputs() const;

 private:
  engine::RemoteEngine& cpu();
  [[nodiscard]] model::Recipe recipe(std::int64_t size, bool with_shapes) const;
  [[nodiscard]] bool has_time(double share) const;
  bool add(const Inputs& given, model::Recipe recipe);
  void collect();
  void measure_noise();

  Model model_;
  std::optional<Model> comparable_;
  Candidate candidate_;
  const Options& options_;
  std::unique_ptr<engine::RemoteEngine> cpu_;

  bool collected_ = false;
  std::deque<Sample> samples_;
  double spent_ms_ = 0;
  std::string problem_;
  bool hopeless_ = false;
  std::optional<worker::Lost::Why> stopped_;
  std::optional<Distances> floors_;
  bool lacks_floors_ = false;
  std::vector<double> real_sizes_;
};

}  // namespace ortwise::decide
