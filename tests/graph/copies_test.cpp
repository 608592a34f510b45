#include <gmock/gmock.h>

#include "graph/copies.hpp"
#include "graph/cuts.hpp"
#include "model/bare_runtime.hpp"
#include "model/inputs.hpp"
#include "model/model.hpp"
#include "support/base/tensors.hpp"
#include "support/graphs.hpp"

namespace ortwise::test {
namespace {

using enum DType;
using testing::ElementsAre;

Graph relu() {
  return Graph().input("x", float32, {1}).node("Relu", {"x"}, {"y"}).output("y", float32);
}

Tensor one(float value) { return Tensor::from(std::vector{value}, {1}); }

TEST(Cuts, KeepOnlyTheNodesWeightsAndFunctionsBetweenTheirEdges) {
  const Graph twice =
      Graph().input("p", float32, {}).node("Add", {"p", "p"}, {"q"}).output("q", float32);
  const graph::Cuts cuts(Model::from_bytes(Graph()
                                               .metadata("author", "someone")
                                               .function("mine", "Before", twice)
                                               .function("mine", "Within", twice)
                                               .input("x", float32, {1})
                                               .input("w", float32, {1})
                                               .initializer("w", one(3))
                                               .initializer("late", one(5))
                                               .node("Before", {"x"}, {"a"}, {}, "mine")
                                               .node("Within", {"a"}, {"b"}, {}, "mine")
                                               .node("Neg", {"b"}, {"unread"})
                                               .node("Mul", {"b", "w"}, {"c"})
                                               .node("Sub", {"c", "late"}, {"y"})
                                               .output("y", float32)
                                               .bytes()));
  const Model part = cuts.cut({{"a", float32, {1}}}, {{"c"}});
  EXPECT_THAT(part.info().operators,
              ElementsAre(std::pair("Add", 1), std::pair("Mul", 1), std::pair("mine.Within", 1)));
  EXPECT_TRUE(part.info().metadata.empty());
  EXPECT_EQ(graph::Document(part).main().find("late"), nullptr);
  const BareSession session(part);
  EXPECT_EQ(element_at(session.run({{"a", one(2)}}).at(0), 0), 12);
  EXPECT_EQ(element_at(session.run({{"a", one(2)}, {"w", one(1)}}).at(0), 0), 4);
}

TEST(Cuts, TakeABranchWhoseNamesAnotherSubgraphUses) {
  const auto branch = [](const char* op, const char* from) {
    return Graph().node(op, {from}, {"r"}).output("r", float32);
  };
  const auto choice = [&](const char* from) {
    return std::vector<Attribute>{{"then_branch", branch("Neg", from)},
                                  {"else_branch", branch("Abs", from)}};
  };
  const graph::Cuts cuts(Model::from_bytes(Graph()
                                               .input("x", float32, {1})
                                               .input("flag", boolean, {})
                                               .node("If", {"flag"}, {"a"}, choice("x"))
                                               .node("If", {"flag"}, {"y"}, choice("a"))
                                               .output("y", float32)
                                               .bytes()));
  const Model flat = cuts.with_branch(1, true).value();
  EXPECT_EQ(flat.info().operators.at("If"), 1);
  const Inputs inputs{{"x", one(-2)}, {"flag", Tensor::zeros(boolean, {})}};
  EXPECT_EQ(element_at(BareSession(flat).run(inputs).at(0), 0), -2);
}

TEST(WithInputShapes, DeclaresThem) {
  const Graph open =
      Graph().input("x", float32, {unknown_dim, 3}).node("Relu", {"x"}, {"y"}).output("y", float32);
  const Model fixed = graph::with_input_shapes(Model::from_bytes(open.bytes()), {{"x", {2, 3}}});
  EXPECT_EQ(fixed.info().inputs.at(0).shape->at(0).size, 2);
  EXPECT_TRUE(fixed.info().static_shapes);
}

// The copy's first output, which must be like the original's and the same on every run.
Tensor constant_output(const Graph& graph) {
  const Model model = Model::from_bytes(graph.bytes());
  const Model copy = graph::without_randomness(model).value();
  EXPECT_TRUE(model::is_random(model));
  EXPECT_FALSE(model::is_random(copy));
  const Inputs inputs = model::complete_inputs(model, {}, {.dynamic_size = 5}).inputs;
  const Tensor original = BareSession(model).run(inputs).at(0);
  const BareSession session(copy);
  Tensor output = session.run(inputs).at(0);
  EXPECT_EQ(output.dtype(), original.dtype());
  EXPECT_EQ(output.shape(), original.shape());
  EXPECT_TRUE(std::ranges::equal(output.bytes(), session.run(inputs).at(0).bytes()));
  return output;
}

TEST(WithoutRandomness, GivesConstantsOfTheSameTypeAndShapeAtEveryOpset) {
  struct Case {
    std::string op;
    DType input;
    std::vector<Attribute> attributes;
    DType output;
    double value;
  };
  const std::vector<Case> cases{
      {"RandomNormal",
       undefined,
       {{"shape", Ints{2, 3}}, {"mean", 4.F}, {"scale", 2.F}},
       float32,
       5},
      {"RandomUniform",
       undefined,
       {{"shape", Ints{4}}, {"dtype", 11}, {"low", 2.F}, {"high", 6.F}},
       float64,
       5},
      {"RandomNormalLike", float64, {}, float64, 0.5},
      {"RandomUniformLike", int64, {{"dtype", 1}}, float32, 0.75},
      {"Multinomial", float32, {{"sample_size", 3}}, int32, 0},
      {"Multinomial", float32, {{"dtype", 7}}, int64, 0},
      {"Bernoulli", float32, {}, float32, 1},
      {"Bernoulli", float32, {{"dtype", 9}}, boolean, 1},
  };
  for (const int opset : {7, 11, 17}) {
    for (const Case& c : cases) {
      if (c.op == "Bernoulli" && opset < 15) continue;
      SCOPED_TRACE(c.op + " at opset " + std::to_string(opset));
      Graph graph = Graph().opset(opset).output("y", c.output);
      if (c.input != undefined) graph.input("x", c.input, {2, "n"});
      const Tensor output = constant_output(
          graph.node(c.op, c.input == undefined ? Names{} : Names{"x"}, {"y"}, c.attributes));
      for (std::size_t i = 0; i < output.size(); ++i) EXPECT_EQ(element_at(output, i), c.value);
    }
  }
}

TEST(WithoutRandomness, ReachesSubgraphsAndFunctions) {
  const Graph draw = Graph().node("RandomUniformLike", {"x"}, {"r"}).output("r", float32);
  const Graph graph =
      Graph()
          .input("x", float32, {3})
          .input("flag", boolean, {})
          .function("mine", "Draw", Graph(draw).input("x", float32, {}))
          .node("Draw", {"x"}, {"a"}, {}, "mine")
          .node("If", {"flag"}, {"b"}, {{"then_branch", draw}, {"else_branch", draw}})
          .node("Add", {"a", "b"}, {"y"})
          .output("y", float32);
  EXPECT_EQ(element_at(constant_output(graph), 2), 1.5);
}

TEST(WithoutRandomness, MakesPiperRepeatItself) {
  const Model piper = Model::open(fetched("models/piper/model.onnx"));
  const Model copy = graph::without_randomness(piper).value();
  EXPECT_FALSE(copy.info().operators.contains("RandomNormalLike"));
  const Inputs inputs = model::complete_inputs(piper, {}, {.dynamic_size = 8}).inputs;
  const BareSession session(copy);
  const Tensor audio = session.run(inputs).at(0);
  EXPECT_GT(audio.size(), 1000);
  EXPECT_TRUE(std::ranges::equal(audio.bytes(), session.run(inputs).at(0).bytes()));
}

TEST(WithoutRandomness, HasNoCopyOfAnOrtFile) {
  EXPECT_FALSE(graph::without_randomness(Model::open(save_as_ort(Model::open(relu().save())))));
}

}  // namespace
}  // namespace ortwise::test
