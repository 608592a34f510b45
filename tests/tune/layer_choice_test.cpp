#include <cmath>

#include <gmock/gmock.h>

#include "decide/tune/layer_choice.hpp"

namespace ortwise::tuning {
namespace {

using testing::Each;
using testing::ElementsAre;

struct Scripted {
  std::vector<double> ms;
  /// Of int16 and of int16/128, as shares of the allowance.
  std::array<double, 2> errors;
};

// Each layer has the forms runtime, fp32, int16 and int16/128.
class Script : public Gauge {
 public:
  explicit Script(std::vector<Scripted> layers) : layers_(std::move(layers)) {}

  std::vector<std::string> choose() {
    std::vector<TimedLayer> timed;
    timed.reserve(layers_.size());
    for (const auto& [ms, errors] : layers_) {
      timed.push_back({.forms = {{"runtime", ms[0]},
                                 {"fp32", ms[1]},
                                 {"int16", ms[2], false},
                                 {"int16/128", ms[3], false}}});
    }
    chosen = choose_forms(timed, *this);
    std::vector<std::string> names;
    names.reserve(chosen.size());
    for (const Layer& layer : chosen) names.push_back(layer.arithmetic);
    return names;
  }

  double share_of_allowance(const Forms& forms) override {
    const double sum = total(forms);
    return sum > 0 ? sum + unexplained : 0;
  }
  double error(const Forms& forms, const Forms& /*exact*/) override {
    --measurements_left;
    return total(forms);
  }
  bool has_time() override { return measurements_left > 0; }

  std::vector<Layer> chosen;
  int measurements_left = 1000;
  double unexplained = 0;

 private:
  [[nodiscard]] double total(const Forms& forms) const {
    double sum = 0;
    for (std::size_t i = 0; i < forms.size(); ++i) {
      if (forms[i] >= 2) sum = std::hypot(sum, layers_[i].errors[forms[i] - 2]);
    }
    return sum;
  }

  std::vector<Scripted> layers_;
};

TEST(LayerChoice, EachLayerGetsItsFastestFormIfTheErrorAllows) {
  Script script({{{10, 9, 5, 6}, {0.3, 0.2}}, {{10, 7, 8, 9}, {0.3, 0.2}}, {{10, 9.9, 9.9, 11}}});
  EXPECT_THAT(script.choose(), ElementsAre("int16", "fp32", "runtime"));
  EXPECT_EQ(script.chosen[0].before_ms, 10);
  EXPECT_EQ(script.chosen[0].after_ms, 5);
  EXPECT_EQ(script.chosen[0].error, 0.3);
  EXPECT_EQ(script.chosen[1].error, 0);
}

TEST(LayerChoice, ALayerThatCostsTooMuchGetsSmallerBlocksOrFp32) {
  Script script(
      {{{10, 9, 5, 6}, {0.1, 0.05}}, {{10, 9, 5, 6}, {1.2, 0.6}}, {{10, 9, 5, 6}, {9, 5}}});
  EXPECT_THAT(script.choose(), ElementsAre("int16", "int16/128", "fp32"));
}

TEST(LayerChoice, OfTwoThatCostTheSameTheOneThatGainsMoreStays) {
  Script script({{{2, 2, 1, 3}, {0.8, 0.8}}, {{20, 20, 10, 30}, {0.8, 0.8}}});
  EXPECT_THAT(script.choose(), ElementsAre("runtime", "int16"));
}

TEST(LayerChoice, WithoutTimeTheUnmeasuredLayersAreGivenUp) {
  Script script({{{10, 9, 8, 9}, {5, 5}}, {{10, 9, 5, 6}, {0.1, 0.1}}});
  script.measurements_left = 1;
  EXPECT_THAT(script.choose(), ElementsAre("fp32", "int16"));
}

TEST(LayerChoice, AnErrorThatNoLayerExplainsLeavesAllExact) {
  Script script(std::vector<Scripted>(40, {{10, 9, 5, 6}, {0.01, 0.005}}));
  script.unexplained = 1.01;
  EXPECT_THAT(script.choose(), Each("fp32"));
}

}  // namespace
}  // namespace ortwise::tuning
