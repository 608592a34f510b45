#include <limits>
#include <numeric>

#include <gmock/gmock.h>

#include "decide/judge/compare.hpp"

namespace ortwise::decide {
namespace {

using testing::HasSubstr;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();

template <class T = float>
Value row(std::vector<T> values) {
  const Shape shape{std::ssize(values)};
  return Tensor::from(std::move(values), shape);
}

ModelInfo model_with(const std::vector<std::string>& outputs) {
  ModelInfo model;
  for (const std::string& name : outputs) model.outputs.push_back({.name = name});
  return model;
}

// Empty if the answer is right.
std::string judged(const Value& reference, const Value& answer, Distance floor = {},
                   double base = 1e-3) {
  const ModelInfo model = model_with({"y"});
  return objection(model, compare(model, {reference}, {answer}), base, {floor}).value_or("");
}

template <class T>
std::vector<T> counting(std::size_t size, T first = 0) {
  std::vector<T> values(size);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST(Compare, FloatsAreHeldToARelativeError) {
  EXPECT_EQ(judged(row({3000, 4000}), row({3000, 4004})), "");
  EXPECT_EQ(judged(row({3000, 4000}), row({3000, 4010})),
            "output 'y' differs from the CPU's by 0.002, where 0.001 is allowed");
  EXPECT_NE(judged(row({3e-9F, 4e-9F}), row({3e-9F, 5e-9F})), "");
}

TEST(Compare, TheCpusOwnNoiseWidensTheLimitUpToAPoint) {
  EXPECT_EQ(judged(row({100}), row({114}), {.floats = 0.05}), "");
  EXPECT_THAT(judged(row({100}), row({116}), {.floats = 0.05}), HasSubstr("0.15 is allowed"));
  EXPECT_THAT(judged(row({100}), row({131}), {.floats = 0.9}), HasSubstr("0.3 is allowed"));
  EXPECT_EQ(judged(row({100}), row({140}), {.floats = 0.9}, 0.5), "");
}

TEST(Compare, AllZerosAreHeldToAnAbsoluteError) {
  EXPECT_EQ(judged(row({0, 0}), row({1e-7F, 0})), "");
  EXPECT_NE(judged(row({0, 0}), row({0.1F, 0})), "");
}

TEST(Compare, NoToleranceCoversAnotherShapeOrANewNonNumber) {
  EXPECT_THAT(judged(row({1, 2}), row({1, 2, 0}), {}, 1e6), HasSubstr("float32[3]"));
  EXPECT_THAT(judged(row({1, 2}), row<double>({1, 2}), {}, 1e6), HasSubstr("float64[2]"));
  EXPECT_THAT(judged(row({1, 300}), row({1, infinity}), {}, 1e6), HasSubstr("inf"));
  EXPECT_THAT(judged(row({1, 300}), row({1, not_a_number}), {}, 1e6), HasSubstr("nan"));
  EXPECT_NE(judged(row({1, infinity}), row({1, -infinity})), "");
}

TEST(Compare, NonNumbersOfTheCpusOwnDoNotHideTheRest) {
  EXPECT_EQ(judged(row({not_a_number, infinity, 1}), row({not_a_number, infinity, 1})), "");
  EXPECT_NE(judged(row({not_a_number, infinity, 1}), row({not_a_number, infinity, 2})), "");
}

std::string judged_strictly(const Value& reference, const Value& answer) {
  const ModelInfo model = model_with({"y"});
  return objection(model, compare(model, {reference}, {answer}, Rule::strict), 1e-3, {})
      .value_or("");
}

TEST(Compare, StrictlyAMaskHidesNothingAndIsItselfCompared) {
  EXPECT_EQ(judged(row({-1e9F, 1}), row({-1e9F, 2})), "");
  EXPECT_NE(judged_strictly(row({-1e9F, 1}), row({-1e9F, 1.002F})), "");
  EXPECT_EQ(judged_strictly(row({-1e9F, 1}), row({-1.0005e9F, 1.0005F})), "");
  EXPECT_NE(judged_strictly(row({-1e9F, 1}), row({-1.002e9F, 1})), "");
}

TEST(Compare, StrictlyLargeElementsDoNotExcuseAWrongSmallOne) {
  const auto with_last = [](float last) { return row({6e4F, 1, 1, 1, last}); };
  EXPECT_EQ(judged(with_last(1), with_last(1.3F)), "");
  EXPECT_EQ(judged_strictly(with_last(1), with_last(1.19F)), "");
  EXPECT_THAT(judged_strictly(with_last(1), with_last(1.3F)),
              HasSubstr("an element of output 'y' differs from the CPU's by 0.15, where 0.1"));
  EXPECT_EQ(judged_strictly(row({0, 0}), row({1e-7F, 0})), "");
}

TEST(Compare, StrictlyNonNumbersMustStayWhereTheyAre) {
  const Value odd = row({not_a_number, infinity, 1});
  EXPECT_EQ(judged_strictly(odd, odd), "");
  EXPECT_THAT(judged_strictly(odd, row({0, infinity, 1})), HasSubstr("CPU has nan"));
  EXPECT_THAT(judged_strictly(odd, row({not_a_number, 3e38F, 1})), HasSubstr("CPU has inf"));
}

TEST(Compare, NoiseExcusesOnlyASmallErrorNearItsOwnSize) {
  const ModelInfo model = model_with({"y"});
  const auto passes = [&](float answer, double noise) {
    Comparison comparison = compare(model, {row({1})}, {row({answer})}, Rule::strict);
    discount_noise(comparison, {{noise}});
    return !objection(model, comparison, 1e-3, {});
  };
  EXPECT_TRUE(passes(1.002F, 1e-3));
  EXPECT_FALSE(passes(1.004F, 1e-3));
  EXPECT_FALSE(passes(1.05F, 0.1));
}

TEST(Compare, ANearlySilentOutputIsHeldAgainstTheUsualSizeButItsElementsAreNot) {
  const ModelInfo model = model_with({"y"});
  const auto passes = [&](float expected, float answer) {
    Comparison comparison = compare(model, {row({expected})}, {row({answer})}, Rule::strict);
    judge_at_sizes(comparison, {1});
    return !objection(model, comparison, 1e-3, {});
  };
  EXPECT_TRUE(passes(1e-6F, 1.01e-6F));
  EXPECT_FALSE(passes(1e-6F, 2e-6F));
  EXPECT_FALSE(passes(1, 1.002F));
  EXPECT_TRUE(passes(100, 100.05F));
}

TEST(Compare, ALargeOutputDoesNotHideASmallOne) {
  const ModelInfo model = model_with({"large", "small"});
  const Comparison comparison = compare(model, {row({1e6}), row({1})}, {row({1e6}), row({2})});
  EXPECT_THAT(objection(model, comparison, 1e-3, {}).value_or(""), HasSubstr("'small'"));
}

TEST(Compare, EmptyOutputsAreNoEvidence) {
  const ModelInfo model = model_with({"y"});
  EXPECT_FALSE(compare(model, {row({})}, {row({})}).has_evidence);
  EXPECT_FALSE(compare(model, {row({not_a_number})}, {row({not_a_number})}).has_evidence);
  EXPECT_TRUE(compare(model, {row({0})}, {row({0})}).has_evidence);
}

TEST(Compare, IntegersAndStringsAreHeldToAShare) {
  // Beyond what a double can tell apart.
  const auto labels = counting<std::int64_t>(100, std::int64_t{1} << 60U);
  auto answer = labels;
  ++answer[0];
  ++answer[1];
  EXPECT_EQ(judged(row(labels), row(answer)), "");
  ++answer[2];
  EXPECT_THAT(judged(row(labels), row(answer)), HasSubstr("3% of output 'y'"));
  EXPECT_EQ(judged(row(labels), row(answer), {.others = 0.02}), "");
  EXPECT_EQ(judged(row<std::string>({"a", "b"}), row<std::string>({"a", "b"})), "");
  EXPECT_NE(judged(row<std::string>({"a", "b"}), row<std::string>({"a", "c"})), "");
}

TEST(Compare, PixelsAndAudioMayBeOffByOneButMasksMayNot) {
  EXPECT_EQ(judged(row(counting<std::uint8_t>(200)), row(counting<std::uint8_t>(200, 1))), "");
  EXPECT_NE(judged(row(counting<std::uint8_t>(200)), row(counting<std::uint8_t>(200, 2))), "");
  EXPECT_EQ(judged(row(counting<std::int16_t>(99, -50)), row(counting<std::int16_t>(99, -49))), "");
  EXPECT_NE(judged(row<std::uint8_t>({0, 1, 0}), row<std::uint8_t>({1, 0, 1})), "");
}

TEST(Compare, SequencesAreComparedItemByItem) {
  const Value pair = Value::sequence({row({1}), row({2})});
  EXPECT_EQ(judged(pair, pair), "");
  EXPECT_NE(judged(pair, Value::sequence({row({1}), row({3})})), "");
  EXPECT_THAT(judged(pair, Value::sequence({row({1})})), HasSubstr("structure"));
}

TEST(Compare, HalfPrecisionInTheModelOrTheProviderWidensTheBase) {
  const auto base = [](Precision precision, bool provider_reduces) {
    return base_tolerance(has_reduced_precision({.precision = precision}, provider_reduces));
  };
  EXPECT_EQ(base(Precision::fp32, false), 1e-3);
  EXPECT_EQ(base(Precision::int8, false), 1e-3);
  EXPECT_EQ(base(Precision::fp32, true), 5e-2);
  EXPECT_EQ(base(Precision::fp16, false), 5e-2);
  EXPECT_EQ(base(Precision::bf16, false), 5e-2);
}

}  // namespace
}  // namespace ortwise::decide
