#pragma once

#include <vector>

#include "decide/tune/layer_probe.hpp"
#include "decide/tune/layer_survey.hpp"
#include "support/base/stopwatch.hpp"

namespace ortwise::tuning {

/// An output that callers feed back as an input of the next call.
struct Feedback {
  std::size_t output;
  std::string input;

  friend bool operator==(const Feedback&, const Feedback&) = default;
};

/// Goes by shapes, since a file does not say. A model with state has another input and output too.
[[nodiscard]] std::vector<Feedback> find_feedback(const ModelInfo& model, const Inputs& inputs,
                                                  const std::vector<Value>& outputs);

/// Measures on the probe. Small errors add up in a model's state, so such a model is run on a whole
/// sequence of the samples, and its worst step counts.
class OutputGauge : public Gauge {
 public:
  /// The references must outlive it. Its time is up when `clock` reaches the request's.
  OutputGauge(const ModelInfo& model, LayerProbe& probe, const SurveyRequest& request,
              const Stopwatch& clock);

  double share_of_allowance(const Forms& forms) override;
  double error(const Forms& forms, const Forms& exact) override;
  [[nodiscard]] bool has_time() override { return clock_.ms() < request_.ms; }

 private:
  /// The outputs of each step.
  using Answers = std::vector<std::vector<Value>>;

  /// In the model's outputs, and in the values that saturated ones would hide.
  struct Errors {
    double shown = 0;
    double hidden = 0;
  };

  /// Without forms, of the unchanged model.
  Answers answers(std::size_t sample, const Forms* forms);
  [[nodiscard]] Errors distance(std::size_t sample, const Answers& want, const Answers& got) const;

  LayerProbe& probe_;
  const SurveyRequest& request_;
  const Stopwatch& clock_;
  std::ptrdiff_t outputs_;
  std::vector<Feedback> feedback_;
  std::size_t steps_ = 1;
  std::vector<Answers> wanted_;
  std::size_t worst_ = 0;
  /// The sample that the layers are measured on, with the answers of the exact forms.
  std::optional<std::pair<std::size_t, Answers>> basis_;
};

}  // namespace ortwise::tuning
