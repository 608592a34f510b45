// The passes of the second stage, on what real runtimes' optimisers make of a graph.

#include <gmock/gmock.h>

#include "graph/layers.hpp"
#include "graph/net.hpp"
#include "kernels/operators.hpp"
#include "model/bare_runtime.hpp"
#include "support/os/system.hpp"

namespace ortwise::test {
namespace {

using ::testing::ElementsAre;

constexpr const char* convolution = "ai.ortwise.Convolution";
constexpr const char* attention = "ai.ortwise.Attention";
const Pass keep_blocked{"keep-blocked"};

Pass kernels_in(const std::string& arithmetic) { return {"kernels", {{"*", arithmetic}}}; }

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const auto* routines : {kernels::avx2_routines(), kernels::avx512_routines()}) {
    if (routines != nullptr) names.emplace_back(routines->name);
  }
  return names;
}

class SecondStage : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { os::set_variable("ORTWISE_KERNELS", GetParam()); }
  void TearDown() override { os::set_variable("ORTWISE_KERNELS", ""); }

  // Gives the model in fp32.
  static Model expect_right(const Graph& graph, const Inputs& inputs) {
    expect_same_after_optimising(graph, {keep_blocked, kernels_in("int16+winograd")}, inputs, 2e-3);
    return expect_same_after_optimising(graph, {keep_blocked, kernels_in("fp32")}, inputs, 2e-5);
  }
};

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(SecondStage);
INSTANTIATE_TEST_SUITE_P(, SecondStage, testing::ValuesIn(instruction_sets()),
                         [](const auto& set) { return set.param.substr(0, set.param.find('-')); });

std::size_t node_count(const Model& model) {
  std::size_t count = 0;
  for (const auto& [op, nodes] : model.info().operators) count += nodes;
  return count;
}

std::string any_activation(Net& net, Dice& dice, const std::string& x) {
  switch (dice.between(0, 4)) {
    case 0: return x;
    case 1: return net.clip(x, -0.5F, 2);
    case 2: return net.op("LeakyRelu", {x}, {{"alpha", 0.2F}});
    default: return net.op(dice.pick({"Relu", "Sigmoid", "Tanh", "HardSigmoid"}), {x});
  }
}

std::string conv(Net& net, Dice& dice, const std::string& x, std::int64_t inputs,
                 std::int64_t outputs, std::int64_t size = 1) {
  const std::string weights = net.weight(dice.floats({outputs, inputs, size, size}, -0.2F, 0.2F));
  return net.op("Conv", {x, weights, net.weight(dice.floats({outputs}))},
                {{"pads", Ints(4, size / 2)}});
}

TEST_P(SecondStage, AProductTakesInItsBiasResidualAndActivation) {
  for_each_case(20, [](Dice& dice) {
    Shape shape(dice.between(1, 3), dice.between(0, 4));
    shape.push_back(dice.between(1, 40));
    const std::int64_t size = shape.back();
    Net net(17, of_rank(shape.size()));
    std::string y = net.op("MatMul", {"x", net.weight(dice.floats({size, size}))});
    if (dice.flip()) y = net.op("Mul", {y, net.number(0.25F)});
    if (dice.flip()) y = net.either(dice, "Add", y, net.weight(dice.floats({size})));
    if (dice.flip()) y = net.either(dice, "Add", y, "x");
    const Model changed =
        expect_right(net.give(any_activation(net, dice, y)), {{"x", dice.floats(shape)}});
    EXPECT_EQ(count_of(changed, convolution), 1);
    EXPECT_EQ(node_count(changed), 1);
  });
}

TEST_P(SecondStage, GemmInAllItsForms) {
  for_each_case(16, [](Dice& dice) {
    const int flips_a = dice.flip() ? 1 : 0;
    const int flips_b = dice.flip() ? 1 : 0;
    Net net(17, of_rank(2));
    const std::string y =
        net.op("Gemm",
               {"x", net.weight(dice.floats(flips_b == 1 ? Shape{9, 21} : Shape{21, 9})),
                net.weight(dice.floats(dice.pick<Shape>({{9}, {1, 9}, {5, 1}, {5, 9}, {}})))},
               {{"transA", flips_a}, {"transB", flips_b}, {"alpha", dice.pick({1.0F, -0.5F})}});
    const Model changed =
        expect_right(net.give(y), {{"x", dice.wild(flips_a == 1 ? Shape{21, 5} : Shape{5, 21})}});
    EXPECT_EQ(count_of(changed, convolution), 1);
  });
}

TEST_P(SecondStage, ConvolutionsOfAnyGeometry) {
  for_each_case(40, [](Dice& dice) {
    const bool transposed = dice.between(0, 2) == 0;
    const auto inputs = dice.pick<std::int64_t>({1, 3, 8, 16, 20, 32});
    const auto outputs = dice.pick<std::int64_t>({1, 5, 16, 24, 48});
    Shape weights = transposed ? Shape{inputs, outputs} : Shape{outputs, inputs};
    Shape input{dice.between(1, 2), inputs};
    Ints strides;
    Ints dilations;
    Ints pads;
    for (std::int64_t axis = dice.between(1, 2); axis > 0; --axis) {
      weights.push_back(dice.between(1, 4));
      input.push_back(dice.between(7, 12));
      strides.push_back(dice.between(1, 2));
      dilations.push_back(dice.between(1, 2));
      pads.insert(pads.end(), {dice.between(0, 2), dice.between(0, 2)});
    }
    Net net(17, of_rank(input.size()));
    const std::string x = dice.flip() ? "x" : net.op("LeakyRelu", {"x"});
    const std::string y =
        net.op(transposed ? "ConvTranspose" : "Conv",
               {x, net.weight(dice.floats(weights)), net.weight(dice.floats({outputs}))},
               {{"strides", strides}, {"dilations", dilations}, {"pads", pads}});
    const Model changed = expect_right(net.give(net.op("Relu", {y})), {{"x", dice.floats(input)}});
    EXPECT_EQ(count_of(changed, convolution), 1);
  });
}

// A residual, a squeeze and excitation, and two scales joined, all with sizes left open.
TEST_P(SecondStage, ANetStaysInTheBlockedLayout) {
  for_each_case(6, [](Dice& dice) {
    const auto size = dice.pick<std::int64_t>({16, 24, 32});
    Net net(17, Dims{"n", 3, "h", "w"});
    const std::string stem = any_activation(net, dice, conv(net, dice, "x", 3, size, 3));
    const std::string deep = net.op("Conv", {stem, net.weight(dice.floats({size, 1, 3, 3}))},
                                    {{"group", size}, {"pads", Ints(4, 1)}});
    const std::string sum = net.either(dice, "Add", conv(net, dice, deep, size, size), stem);
    const std::string gate =
        net.op("Sigmoid", {conv(net, dice, net.op("GlobalAveragePool", {sum}), size, size)});
    const std::string excited = net.op("Add", {net.either(dice, "Mul", sum, gate), sum});
    const std::string large = net.op(
        "Resize", {excited, "", net.weight(Tensor::from(std::vector<float>{1, 1, 2, 2}, {4}))},
        {{"nearest_mode", "floor"}, {"coordinate_transformation_mode", "asymmetric"}});
    net.give(conv(net, dice, large, size, 5, 3));
    const Inputs inputs{{"x", dice.floats({2, 3, dice.between(1, 9), dice.between(1, 9)})}};
    expect_same_after_optimising(net.graph, {keep_blocked}, inputs, 2e-5);
    const Model changed = expect_right(net.graph, inputs);
    EXPECT_EQ(count_of(changed, convolution), 4);
    EXPECT_EQ(count_of(changed, "com.microsoft.nchwc.ReorderInput"), 0);
    EXPECT_EQ(count_of(changed, "com.microsoft.nchwc.ReorderOutput"), 0);
  });
}

TEST_P(SecondStage, BlockedTensorsStillBroadcast) {
  for (const Shape& other : std::vector<Shape>{
           {2, 16, 4, 5}, {1, 16, 4, 5}, {2, 16, 1, 1}, {1, 16, 4, 1}, {2, 16, 1, 5}}) {
    for (const std::int64_t channels : {16, 1}) {
      Dice dice(1);
      Net net(17, Dims{"n", 16, "h", "w"});
      net.graph.input("z", f32, {"m", 16, "i", "j"});
      const std::string a = conv(net, dice, "x", 16, 16);
      const std::string b = conv(net, dice, "z", 16, channels);
      net.give(conv(net, dice, net.op("Add", {net.op("Mul", {b, a}), b}), 16, 16));
      net.give(net.op("Relu", {net.op("Add", {conv(net, dice, "z", 16, 16), a})}));
      expect_right(net.graph, {{"x", dice.floats({2, 16, 4, 5})}, {"z", dice.floats(other)}});
    }
  }
}

// x is [batch, tokens, heads, depth].
Net attention_net(Dice& dice, std::int64_t axis, bool gives_scores) {
  Net net(17, of_rank(4));
  net.graph.input("k", f32, of_rank(4)).input("mask", f32, of_rank(4));
  const auto by_head = [&](const std::string& x, const Ints& order = {0, 2, 1, 3}) {
    return net.op("Transpose", {x}, {{"perm", order}});
  };
  std::string scores = net.op("MatMul", {by_head("x"), by_head("k", {0, 2, 3, 1})});
  if (dice.flip()) scores = net.op(dice.pick({"Mul", "Div"}), {scores, net.number(1.5F)});
  if (dice.flip()) scores = net.either(dice, "Add", scores, "mask");
  const std::string shares = net.op("Softmax", {scores}, {{"axis", axis}});
  const std::string y = net.op("MatMul", {shares, by_head(net.op("Neg", {"k"}))});
  net.give(dice.flip() ? by_head(y) : y);
  if (gives_scores) net.give(shares);
  return net;
}

Inputs attention_inputs(Dice& dice) {
  const std::int64_t keys = dice.between(1, 30);
  return {{"x", dice.floats({2, dice.between(1, 9), 3, 10})},
          {"k", dice.floats({2, keys, 3, 10})},
          {"mask", dice.floats({2, 1, 1, keys}, -9, 0)}};
}

TEST_P(SecondStage, AttentionBecomesOneNode) {
  for_each_case(12, [](Dice& dice) {
    const Net net = attention_net(dice, dice.pick({-1, 3}), false);
    const Model changed = expect_right(net.graph, attention_inputs(dice));
    EXPECT_EQ(count_of(changed, attention), 1);
    EXPECT_EQ(count_of(changed, "Softmax"), 0);
  });
}

TEST_P(SecondStage, WhatOnlyLooksLikeAttentionIsLeftAlone) {
  for_each_case(6, [](Dice& dice) {
    const bool gives_scores = dice.flip();
    const Net net = attention_net(dice, gives_scores ? -1 : 2, gives_scores);
    EXPECT_EQ(count_of(expect_right(net.graph, attention_inputs(dice)), attention), 0);
  });
}

TEST_P(SecondStage, OtherLayersAreLeftAlone) {
  Dice dice(1);
  Net net(17, of_rank(4));
  net.graph.input("default", f32, {6, 6}).initializer("default", dice.floats({6, 6}));
  Tensor infinite = dice.floats({6, 6});
  infinite.mutable_data<float>()[7] = std::numeric_limits<float>::infinity();
  net.give(net.op("MatMul", {"x", "default"}));
  net.give(net.op("MatMul", {"x", "x"}));
  net.give(net.op("MatMul", {"x", net.weight(infinite)}));
  net.give(net.op("MatMul", {"x", net.weight(dice.floats({4, 6, 2}))}));
  net.give(net.op("Conv", {"x", net.weight(dice.floats({4, 2, 3, 3}))}, {{"group", 2}}));
  net.give(net.op("ConvTranspose", {"x", net.weight(dice.floats({4, 2, 3, 3}))},
                  {{"output_shape", Ints{8, 8}}}));
  net.give(
      net.op("Conv", {"x", net.weight(dice.floats({4, 4, 1, 1}))}, {{"dilations", Ints{8192, 1}}}));
  net.give(net.op("Conv", {"x", net.weight(dice.floats({4, 4, 1, 1}))},
                  {{"auto_pad", "SAME_UPPER"}, {"strides", Ints{5, 5}}}));
  EXPECT_EQ(count_of(expect_right(net.graph, {{"x", dice.floats({1, 4, 6, 6})}}), convolution), 0);
}

TEST_P(SecondStage, SamePaddingIsRightForEveryStrideAndLength) {
  for_each_case(30, [](Dice& dice) {
    const std::int64_t kernel = dice.between(1, 3);
    const std::int64_t stride = dice.between(1, kernel + 1);
    Net net(17, of_rank(3));
    net.give(
        net.op("Conv", {"x", net.weight(dice.floats({3, 2, kernel}))},
               {{"auto_pad", dice.pick({"SAME_UPPER", "SAME_LOWER"})}, {"strides", Ints{stride}}}));
    const Model changed =
        expect_right(net.graph, {{"x", dice.floats({1, 2, dice.between(8, 30)})}});
    EXPECT_EQ(count_of(changed, convolution), 1);
  });
}

TEST_P(SecondStage, AValueThatOthersReadIsNotFusedAway) {
  Dice dice(1);
  Net net(17, of_rank(2));
  const std::string product = net.op("MatMul", {"x", net.weight(dice.floats({8, 8}))});
  net.give(product);
  net.give(net.op("Relu", {product}));
  const std::string twice = net.op("MatMul", {"x", net.weight(dice.floats({8, 8}))});
  net.give(net.op("Add", {twice, twice}));
  EXPECT_EQ(count_of(expect_right(net.graph, {{"x", dice.floats({3, 8})}}), convolution), 2);
}

TEST_P(SecondStage, LayersInBranchesAreFound) {
  Dice dice(1);
  Net net(17, of_rank(2));
  const std::string weights = net.weight(dice.floats({8, 8}));
  net.graph.input("which", DType::boolean, {});
  net.give(net.op("If", {"which"},
                  {{"then_branch", Graph().node("MatMul", {"x", weights}, {"a"}).output("a", f32)},
                   {"else_branch", Graph().node("Neg", {"x"}, {"b"}).output("b", f32)}}));
  Tensor yes = Tensor::zeros(DType::boolean, {});
  yes.mutable_data<bool>()[0] = true;
  const Model changed = expect_right(net.graph, {{"x", dice.floats({3, 8})}, {"which", yes}});
  EXPECT_EQ(count_of(changed, convolution), 1);
}

TEST_P(SecondStage, LayersKeepTheNamesOfTheirWeightsOnEveryRuntime) {
  Dice dice(1);
  Net net(17, Dims{"n", 16, "h", "w"});
  net.graph.initializer("stem.weight", dice.floats({16, 16, 3, 3}))
      .initializer("head.weight", dice.floats({4, 4}));
  const std::string ones = net.weight(dice.floats({16}, 1, 2));
  const std::string normal =
      net.op("BatchNormalization", {net.op("Conv", {"x", "stem.weight"}), ones, ones, ones, ones});
  const std::string once = net.op("MatMul", {net.op("Relu", {normal}), "head.weight"});
  net.give(net.op("MatMul", {net.op("Sin", {once}), "head.weight"}));

  const Model original = Model::from_bytes(net.graph.bytes());
  for (const char* runtime : {"oldest", "cpu"}) {
    const Path file = scratch() / "optimised.onnx";
    const BareSession saves(original, {.runtime = runtime, .save_as = file, .optimise = true});
    graph::Document document(Model::open(file));
    std::vector<std::string> names;
    for (const auto& layer : graph::find_layers(document, original)) names.push_back(layer.name);
    EXPECT_THAT(names, ElementsAre("stem.weight", "head.weight", "head.weight#2")) << runtime;
  }
  const Model changed =
      expect_same_after_optimising(net.graph, {{"kernels", {{"head.weight#2", "fp32"}}}},
                                   {{"x", dice.floats({1, 16, 6, 6})}}, 1e-4);
  EXPECT_EQ(count_of(changed, convolution), 1);
}

}  // namespace
}  // namespace ortwise::test
