// The kernels against float64, on each instruction set that this CPU has.

#include <cmath>
#include <future>
#include <limits>
#include <numbers>
#include <random>

#include <gtest/gtest.h>

#include "kernels/node.hpp"
#include "kernels/operators.hpp"
#include "support/os/system.hpp"

namespace ortwise::kernels {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
const std::vector<Arithmetic> arithmetics{{0}, {512}, {32}, {0, true}, {512, true}};

Index size_of(const Sizes& shape) {
  Index size = 1;
  for (const Index next : shape) size *= next;
  return size;
}

struct Array {
  Sizes shape;
  std::vector<float> values;

  [[nodiscard]] Operand operand() const { return {values.data(), shape}; }
};

// Runs the tasks backwards, on several threads if asked to.
class Collector : public Caller {
 public:
  explicit Collector(Index threads = 1) : threads_(threads) {}

  float* allocate_output(const Sizes& shape) override {
    output = {shape, std::vector<float>(size_of(shape), 12345)};
    return output.values.data();
  }
  void in_parallel(Index count, const std::function<void(Index)>& task) override {
    const auto share = [&](Index first) {
      for (Index i = count - 1 - first; i >= 0; i -= threads_) task(i);
    };
    std::vector<std::future<void>> others;
    for (Index t = 1; t < threads_; ++t) others.push_back(std::async(std::launch::async, share, t));
    share(0);
  }

  Array output;

 private:
  Index threads_;
};

double activated(double x, const Activation& activation) {
  const auto clip = [](double y, double low, double high) {
    return y < low ? low : std::min(y, high);
  };
  const double a = activation.a;
  const double b = activation.b;
  switch (activation.kind) {
    case Activation::none: return x;
    case Activation::clip: return clip(x, a, b);
    case Activation::leaky_relu: return x < 0 ? a * x : x;
    case Activation::hard_sigmoid: return clip((a * x) + b, 0, 1);
    case Activation::hard_swish: return x * clip((a * x) + b, 0, 1);
    case Activation::sigmoid: return 1 / (1 + std::exp(-x));
    case Activation::tanh: return std::tanh(x);
    case Activation::swish: return x / (1 + std::exp(-a * x));
    case Activation::gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Activation::gelu_tanh: break;
  }
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x))));
}

// A layer with its tensors. The weights are [outputs, inputs, taps].
struct Problem {
  Convolution layer;
  Array input;
  std::vector<float> weights;
  std::vector<float> bias;
  std::vector<Array> addends;

  [[nodiscard]] Index taps() const { return layer.axes[0].kernel * layer.axes[1].kernel; }

  [[nodiscard]] Array run(Arithmetic arithmetic, Index threads = 1) const {
    Weights given{.data = weights.data(), .bias = bias};
    for (Index o = 0; o < layer.outputs; ++o) given.by_output.push_back(o * layer.inputs * taps());
    for (Index c = 0; c < layer.inputs; ++c) given.by_input.push_back(c * taps());
    for (Index t = 0; t < taps(); ++t) given.by_tap.push_back(t);
    const std::vector<float> packed = pack(layer, given, arithmetic);
    std::vector<Operand> inputs{input.operand(), {packed.data(), {std::ssize(packed)}}};
    for (const Array& addend : addends) inputs.push_back(addend.operand());
    Collector caller(threads);
    run_convolution(Convolution::from(layer.integers(), layer.reals()), inputs, caller);
    return caller.output;
  }

  [[nodiscard]] Sizes output_shape() const {
    if (layer.kind == Convolution::product) return {input.shape[0], layer.outputs};
    Sizes shape{input.shape[0], layer.outputs};
    for (const int i : {0, 1}) {
      const Axis& axis = layer.axes[i];
      const Index reach = ((axis.kernel - 1) * axis.dilation) + 1 - axis.pad_begin - axis.pad_end;
      shape.push_back(layer.kind == Convolution::transposed
                          ? ((input.shape[2 + i] - 1) * axis.stride) + reach
                          : (input.shape[2 + i] - reach + axis.stride) / axis.stride);
    }
    return shape;
  }

  // The input that a tap brings to an output, or -1.
  [[nodiscard]] Index reached(int i, Index output, Index tap, Index size) const {
    const Axis& axis = layer.axes[i];
    Index at = (output * axis.stride) + (tap * axis.dilation) - axis.pad_begin;
    if (layer.kind == Convolution::transposed) {
      at = output + axis.pad_begin - (tap * axis.dilation);
      at = at % axis.stride == 0 ? at / axis.stride : -1;
    }
    return at >= 0 && at < size ? at : -1;
  }

  [[nodiscard]] std::vector<double> expected() const {
    const auto as_images = [](const Sizes& s) {
      return s.size() == 4 ? s : Sizes{s[0], s[1], 1, 1};
    };
    const auto place = [](const Sizes& s, Layout layout, Index n, Index c, Index y, Index x) {
      const Index block = layout == channels_last ? s[1] : layout;
      return (((n * s[1]) + c - (c % block)) * s[2] * s[3]) + (((y * s[3]) + x) * block) +
             (c % block);
    };
    const Sizes in = as_images(input.shape);
    const Sizes out = as_images(output_shape());
    std::vector<double> result(size_of(out));
    for (Index i = 0; i < std::ssize(result); ++i) {
      const Index x = i % out[3];
      const Index y = i / out[3] % out[2];
      const Index o = i / out[3] / out[2] % out[1];
      const Index n = i / out[3] / out[2] / out[1];
      double sum = bias.empty() ? 0 : bias[o];
      for (Index t = 0; t < taps(); ++t) {
        const Index from_y = reached(0, y, t / layer.axes[1].kernel, in[2]);
        const Index from_x = reached(1, x, t % layer.axes[1].kernel, in[3]);
        for (Index c = 0; c < in[1] && from_y >= 0 && from_x >= 0; ++c) {
          const double value = input.values[place(in, layer.input_layout, n, c, from_y, from_x)];
          sum += (value < 0 ? value * layer.input_slope : value) *
                 weights[(((o * in[1]) + c) * taps()) + t];
        }
      }
      const Index at = place(out, layer.output_layout, n, o, y, x);
      for (const Array& addend : addends) sum += addend.values[at % std::ssize(addend.values)];
      result[at] = activated(sum, layer.activation);
    }
    return result;
  }
};

// The relative L2 error, or infinity unless NaN and infinity are where fp32 would have them.
double error_of(std::span<const float> got, std::span<const double> want) {
  if (got.size() != want.size()) return HUGE_VAL;
  double error = 0;
  double energy = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const auto rounded = static_cast<float>(want[i]);
    if (!std::isfinite(rounded) || !std::isfinite(got[i])) {
      if (got[i] != rounded && !(std::isnan(got[i]) && std::isnan(rounded))) return HUGE_VAL;
      continue;
    }
    error += (got[i] - want[i]) * (got[i] - want[i]);
    energy += want[i] * want[i];
  }
  return error == 0 ? 0 : std::sqrt(error / energy);
}

double limit_for(Arithmetic arithmetic) {
  return (arithmetic.block == 0 ? 2e-6 : 4e-4) * (arithmetic.winograd ? 4 : 1);
}

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Routines* routines : {avx2_routines(), avx512_routines()}) {
    if (routines != nullptr) names.emplace_back(routines->name);
  }
  return names;
}

class Kernels : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    os::set_variable("ORTWISE_KERNELS", GetParam());
    ASSERT_EQ(instruction_set(), GetParam());
  }
  void TearDown() override { os::set_variable("ORTWISE_KERNELS", ""); }

  Index between(Index low, Index high) { return std::uniform_int_distribution(low, high)(random_); }

  Array noise(const Sizes& shape, float spread = 1) {
    Array array{shape, std::vector<float>(size_of(shape))};
    for (float& value : array.values) value = std::normal_distribution<float>(0, spread)(random_);
    return array;
  }

  Problem problem(const Convolution& layer, const Sizes& input) {
    Problem made{layer, noise(input)};
    const Index depth = layer.inputs * made.taps();
    made.weights = noise({layer.outputs, depth}, 1 / std::sqrt(static_cast<float>(depth))).values;
    return made;
  }

  Problem product(Index rows, Index inputs, Index outputs) {
    return problem({.inputs = inputs, .outputs = outputs}, {rows, inputs});
  }

  Problem convolution(Index images, Index channels, Index size) {
    const Axis axis{.kernel = 3, .pad_begin = 1, .pad_end = 1};
    return problem(
        {Convolution::direct, channels, 19, channels_first, channels_first, {axis, axis}},
        {images, channels, size, size});
  }

  Problem any_convolution(Convolution::Kind kind) {
    Convolution layer{kind, between(1, 40), between(1, 70), channels_first, channels_first};
    for (auto [layout, channels] : {std::pair(&layer.input_layout, &layer.inputs),
                                    std::pair(&layer.output_layout, &layer.outputs)}) {
      if (between(0, 1) == 0) *channels = round_up(*channels, *layout = 16);
    }
    Sizes input{between(1, 2), layer.inputs};
    const Index flat = between(0, 3);
    for (const Index i : {0, 1}) {
      Axis& axis = layer.axes[i];
      if (i != flat) {
        axis = {between(1, flat < 2 ? 11 : 3), between(0, 2) == 0 ? between(2, 3) : 1,
                between(1, 3), between(0, 3), between(kind == Convolution::transposed ? -1 : 0, 3)};
      }
      const Index least =
          kind == Convolution::transposed ? 7 : ((axis.kernel - 1) * axis.dilation) + 1;
      input.push_back(i == flat ? 1 : least + between(0, flat < 2 ? 30 : 3));
    }
    layer.input_slope = between(0, 2) == 0 ? 0.1F : 1;
    Problem made = problem(layer, input);
    if (between(0, 1) == 0) made.bias = noise({layer.outputs}).values;
    for (Index i = between(0, 2); i > 0; --i) made.addends.push_back(noise(made.output_shape()));
    return made;
  }

  static void expect_right(const Problem& given) {
    const std::vector<double> want = given.expected();
    for (const Arithmetic arithmetic : arithmetics) {
      if (arithmetic.winograd && !admits_winograd(given.layer)) continue;
      const Array got = given.run(arithmetic);
      ASSERT_EQ(got.shape, given.output_shape());
      ASSERT_LE(error_of(got.values, want), limit_for(arithmetic))
          << arithmetic.text() << testing::PrintToString(given.layer.integers())
          << testing::PrintToString(given.input.shape);
    }
  }

  void expect_right_attention(const Sizes& q_shape, Index keys, Index width, const Array& mask,
                              const std::function<void(Array&, Array&, Array&)>& change = {});

 private:
  std::mt19937 random_{7};
};

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Kernels);
INSTANTIATE_TEST_SUITE_P(, Kernels, testing::ValuesIn(instruction_sets()),
                         [](const auto& set) { return set.param.substr(0, set.param.find('-')); });

TEST_P(Kernels, ProductsOfOddSizes) {
  for (const Index inputs : {1, 2, 15, 16, 33, 129, 513, 1100}) {
    for (const Index outputs : {1, 9, 31, 48, 65}) {
      Problem given = product(between(5, 14), inputs, outputs);
      given.bias = noise({outputs}).values;
      expect_right(given);
    }
  }
  for (Index rows = 1; rows <= 13; ++rows) expect_right(product(rows, 20, 90));
}

TEST_P(Kernels, Convolutions) {
  for (int i = 0; i < 60; ++i) expect_right(any_convolution(Convolution::direct));
}

TEST_P(Kernels, TransposedConvolutions) {
  for (int i = 0; i < 25; ++i) expect_right(any_convolution(Convolution::transposed));
}

TEST_P(Kernels, ImagesOfManyWindows) {
  for (const auto kind : {Convolution::direct, Convolution::transposed}) {
    const Index stride = kind == Convolution::direct ? 1 : 2;
    expect_right(problem({kind,
                          2,
                          3,
                          channels_first,
                          channels_first,
                          {Axis{3, stride, 1, 1, 1}, Axis{3, stride, 2, 2, 1}}},
                         {1, 2, 23, 301 / stride}));
    expect_right(
        problem({kind, 2, 3, channels_first, channels_first, {Axis{}, Axis{7, stride, 3, 9, 9}}},
                {1, 2, 1, 4001}));
  }
}

TEST_P(Kernels, EmptyInputsGiveEmptyOutputs) {
  expect_right(product(0, 8, 5));
  expect_right(convolution(0, 4, 5));
}

TEST_P(Kernels, AnAddendMayBroadcastEitherWay) {
  Problem given = product(7, 20, 11);
  given.layer.activation = {Activation::tanh};
  given.addends = {noise({11}), noise({1})};
  expect_right(given);

  given.addends = {noise({3, 1, 1})};
  const Array got = given.run({});
  ASSERT_EQ(got.shape, (Sizes{3, 7, 11}));
  given.addends = {{{1}, {given.addends[0].values[2]}}};
  EXPECT_LE(error_of(std::span(got.values).last(77), given.expected()), 2e-6);
}

TEST_P(Kernels, WrongShapesAreRefused) {
  Problem given = product(3, 8, 5);
  given.addends = {noise({4})};
  EXPECT_THROW(std::ignore = given.run({}), std::invalid_argument);
  given.addends = {};
  given.input = noise({3, 9});
  EXPECT_THROW(std::ignore = given.run({}), std::invalid_argument);
  given = convolution(1, 4, 0);
  EXPECT_THROW(std::ignore = given.run({}), std::invalid_argument);
}

TEST_P(Kernels, Activations) {
  Problem given = product(0, 1, 1);
  given.weights = {1};
  given.input.values = {0,     1e-20F, -1e-4F,   90,        -90,
                        1e30F, -1e30F, infinity, -infinity, not_a_number};
  for (int i = -800; i <= 800; ++i) given.input.values.push_back(static_cast<float>(i) / 79);
  given.input.shape = {std::ssize(given.input.values), 1};
  for (Index kind = Activation::none; kind <= Activation::gelu_tanh; ++kind) {
    given.layer.activation = {static_cast<Activation::Kind>(kind), 0.25F, 0.5F};
    const std::vector<float> got = given.run({}).values;
    const std::vector<double> want = given.expected();
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double floor = kind == Activation::tanh ? 0 : 2e-7;
      ASSERT_TRUE(std::abs(got[i] - want[i]) <= floor + (5e-7 * std::abs(want[i])) ||
                  error_of({&got[i], 1}, {&want[i], 1}) == 0)
          << kind << " of " << given.input.values[i] << " gives " << got[i] << ", not " << want[i];
    }
  }
}

// Inputs that are parallel to the weights make the largest sums that blocks can have.
TEST_P(Kernels, NoInputOverflows) {
  for (const Index inputs : {2, 3, 128, 512}) {
    for (const float sign : {1.0F, -1.0F}) {
      Problem given = product(1, inputs, 1);
      std::ranges::fill(given.weights, 1);
      std::ranges::fill(given.input.values, sign);
      expect_right(given);
      given.weights = noise({inputs}).values;
      std::ranges::transform(given.weights, given.input.values.begin(),
                             [&](float w) { return sign * w; });
      expect_right(given);
    }
  }
}

TEST_P(Kernels, EachRowKeepsItsPrecisionWhateverItsSize) {
  const std::vector<float> sizes{1, 1e30F, 0, 1e-30F, 1e37F, 1e-39F, 1e-12F, 1e12F, 1e-20F};
  Problem given = product(std::ssize(sizes), 200, 33);
  for (std::size_t i = 0; i < given.input.values.size(); ++i)
    given.input.values[i] *= sizes[i / 200];
  given.input.values[3] = 1e6;
  const std::vector<double> want = given.expected();
  for (const Index block : {512, 32}) {
    const std::vector<float> got = given.run({block}).values;
    for (std::size_t row = 0; row < sizes.size(); ++row) {
      EXPECT_LE(
          error_of(std::span(got).subspan(33 * row, 33), std::span(want).subspan(33 * row, 33)),
          4e-4)
          << sizes[row];
    }
  }
}

TEST_P(Kernels, WeightsOfAnySize) {
  for (const float size : {1e-39F, 1e-20F, 1e25F}) {
    Problem given = product(7, 70, 9);
    for (float& weight : given.weights) weight *= size;
    for (float& value : given.input.values) value *= 1e8F;
    EXPECT_LE(error_of(given.run({512}).values, given.expected()), 4e-4) << size;
  }
  EXPECT_FALSE(can_pack(std::vector{1.0F, infinity}, 1));
  EXPECT_FALSE(can_pack(std::vector{not_a_number}, 1));
  EXPECT_FALSE(can_pack(std::vector{1e20F}, 1e20F));
}

TEST_P(Kernels, NanAndInfinityComeOutWhereFp32GivesThem) {
  Problem given = product(5, 600, 21);
  given.weights[7] = 0;
  given.weights[600 + 7] = 1e-12F;
  std::vector<float>& x = given.input.values;
  x[7] = x[600 + 3] = x[1200 + 590] = infinity;
  x[600 + 4] = -infinity;
  x[1800 + 1] = not_a_number;
  expect_right(given);

  given = product(2, 40, 9);
  std::ranges::fill(given.weights, -1e20F);
  std::ranges::fill(given.input.values, 1e30F);
  expect_right(given);

  for (const float odd : {infinity, -infinity, not_a_number}) {
    given = convolution(2, 5, 9);
    given.layer.activation = {Activation::clip, 0, infinity};
    given.input.values[600] = given.input.values[682] = odd;
    expect_right(given);
  }
}

TEST_P(Kernels, AnOutlierDoesNotReachItsNeighbours) {
  Problem given = convolution(1, 5, 9);
  given.input.values[40] = 1e30F;
  const std::vector<double> want = given.expected();
  for (const Arithmetic arithmetic : arithmetics) {
    const std::vector<float> got = given.run(arithmetic).values;
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (std::abs(want[i]) < 1e3) {
        ASSERT_NEAR(got[i], want[i], 1e-3) << arithmetic.text();
      }
    }
  }
}

TEST_P(Kernels, ResultsDependOnNeitherThreadsNorOtherRows) {
  for (Problem given : {product(301, 600, 150), convolution(3, 24, 30)}) {
    given.layer.activation = {Activation::gelu};
    given.input.values[0] = 1e30F;
    given.input.values[1] = not_a_number;
    Problem last = given;
    last.input.shape[0] = 1;
    last.input.values.assign(given.input.values.end() - size_of(last.input.shape),
                             given.input.values.end());
    for (const Arithmetic arithmetic : arithmetics) {
      const std::vector<float> whole = given.run(arithmetic).values;
      const std::vector<float> alone = last.run(arithmetic).values;
      const auto same = [](auto&& a, auto&& b) {
        return std::ranges::equal(as_bytes(std::span(a)), as_bytes(std::span(b)));
      };
      EXPECT_TRUE(same(whole, given.run(arithmetic, 3).values)) << arithmetic.text();
      EXPECT_TRUE(same(std::span(whole).last(alone.size()), alone)) << arithmetic.text();
    }
  }
}

// Q is [batch, queries, heads, depth], as models have it, and so are K, V and the result.
void Kernels::expect_right_attention(const Sizes& q_shape, Index keys, Index width,
                                     const Array& mask,
                                     const std::function<void(Array&, Array&, Array&)>& change) {
  const auto [batch, queries, heads, depth] =
      std::array{q_shape[0], q_shape[1], q_shape[2], q_shape[3]};
  Array q = noise(q_shape);
  Array k = noise({batch, keys, heads, depth});
  Array v = noise({batch, keys, heads, width});
  if (change) change(q, k, v);
  const float scale = 1 / std::sqrt(static_cast<float>(depth));
  std::vector<double> want(batch * queries * heads * width);
  for (Index row = 0; row < batch * queries * heads; ++row) {
    const Index b = row / heads / queries;
    const auto of_key = [&](Index key) { return (((b * keys) + key) * heads) + (row % heads); };
    std::vector<double> scores(keys);
    double highest = -HUGE_VAL;
    for (Index key = 0; key < keys; ++key) {
      for (Index d = 0; d < depth; ++d) {
        scores[key] +=
            double{scale} * q.values[(row * depth) + d] * k.values[(of_key(key) * depth) + d];
      }
      const Index line = mask.shape.size() == 2 ? row / heads % queries : b;
      if (!mask.shape.empty()) scores[key] += mask.values[(line * keys) + key];
      highest = std::max(highest, scores[key]);
    }
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - highest);
    for (Index i = 0; i < keys * width; ++i) {
      want[(row * width) + (i % width)] +=
          scores[i / width] / total * v.values[(of_key(i / width) * width) + (i % width)];
    }
  }
  const Sizes by_head{0, 2, 1, 3};
  for (const Arithmetic arithmetic : {Arithmetic{0}, Arithmetic{512}, Arithmetic{32}}) {
    const std::vector<float> packed = pack_attention(arithmetic);
    std::vector<Operand> inputs{
        q.operand(), {packed.data(), {std::ssize(packed)}}, k.operand(), v.operand()};
    if (!mask.shape.empty()) inputs.push_back(mask.operand());
    Collector caller(2);
    run_attention({scale, {by_head, {0, 2, 3, 1}, by_head, by_head}}, inputs, caller);
    ASSERT_EQ(caller.output.shape, (Sizes{batch, queries, heads, width}));
    ASSERT_LE(error_of(caller.output.values, want), limit_for(arithmetic))
        << arithmetic.text() << testing::PrintToString(q_shape) << keys;
  }
}

TEST_P(Kernels, AttentionOfOddSizes) {
  for (int i = 0; i < 16; ++i) {
    const Sizes q{between(1, 2), between(1, 20), between(1, 3), between(1, 40)};
    const Index keys = between(1, 70);
    const std::array masks{Array{}, noise({q[0], 1, 1, keys}), noise({q[1], keys})};
    expect_right_attention(q, keys, between(1, 70), masks[i % 3]);
  }
  expect_right_attention({1, 90, 1, 4}, 601, 5, {});
  expect_right_attention({0, 3, 2, 4}, 5, 4, {});
  expect_right_attention({1, 3, 2, 4}, 0, 4, {});
}

TEST_P(Kernels, WhatAMaskHidesDoesNotReachTheResult) {
  Array mask = noise({1, 1, 1, 40}, 1e-3F);
  std::fill_n(mask.values.begin(), 15, -1e9F);
  for (const float size : {0.0F, 1e2F, 1e6F, 1e25F}) {
    expect_right_attention({1, 4, 2, 8}, 40, 8, mask, [&](Array&, Array&, Array& v) {
      for (float& value : std::span(v.values).first(std::size_t{15} * 2 * 8)) value *= size;
    });
  }
}

TEST_P(Kernels, AttentionWithMasksAndOddValues) {
  Array mask = noise({4, 40}, 1e-3F);
  std::fill_n(mask.values.begin(), 35, -infinity);
  std::fill_n(mask.values.begin() + 40, 35, std::numeric_limits<float>::lowest());
  std::fill_n(mask.values.begin() + 80, 35, -70.0F);
  std::fill_n(mask.values.begin() + 120, 40, -infinity);
  expect_right_attention({1, 4, 2, 8}, 40, 8, mask);
  for (const float odd : {infinity, not_a_number, 1e37F}) {
    expect_right_attention({1, 4, 2, 8}, 9, 8, {},
                           [&](Array& q, Array&, Array&) { q.values[9] = odd; });
    expect_right_attention({1, 4, 2, 8}, 9, 8, {},
                           [&](Array&, Array& k, Array&) { k.values[9] = odd; });
    expect_right_attention({1, 4, 2, 8}, 9, 8, {},
                           [&](Array&, Array&, Array& v) { v.values[9] = odd; });
  }
}

TEST(Arithmetic, ReadsWhatItWrites) {
  for (const char* text : {"fp32", "int16", "int16/128", "fp32+winograd", "int16/32+winograd"}) {
    EXPECT_EQ(Arithmetic::parse(text).value().text(), text);
  }
  for (const char* text : {"", "int8", "int16/1024", "fp32/128"})
    EXPECT_FALSE(Arithmetic::parse(text));
}

}  // namespace
}  // namespace ortwise::kernels
