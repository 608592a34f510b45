#include <chrono>
#include <thread>

#include <gmock/gmock.h>

#include "base/tensors.hpp"
#include "model/bare_runtime.hpp"
#include "model/inputs.hpp"
#include "model/model.hpp"
#include "support/graphs.hpp"

namespace ortwise::test {
namespace {

using enum DType;
using testing::AllOf;
using testing::HasSubstr;

Graph relu() {
  return Graph().input("x", float32, {1}).node("Relu", {"x"}, {"y"}).output("y", float32);
}

Graph weighted(float weight) {
  return relu().external_initializer("w", Tensor::from(std::vector{weight}, {1}), "w.bin");
}

template <class Exception, class Action>
bool passes(Action action) {
  try {
    action();
    return true;
  } catch (const Exception&) {
    return false;
  }
}

void wait_until_settled(const Path& file) {
  while (!os::stamp(file)->settled) std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

TEST(Fingerprint, DependsOnGraphAndWeightsAndNotOnThePlace) {
  const std::string first = Model::open(weighted(1).save("a/one.onnx")).fingerprint();
  EXPECT_EQ(Model::open(weighted(1).save("b/two.onnx")).fingerprint(), first);
  EXPECT_EQ(Model::from_bytes(weighted(1).bytes(), scratch() / "a").fingerprint(), first);
  EXPECT_NE(Model::open(weighted(2).save("a/one.onnx")).fingerprint(), first);
  EXPECT_NE(Model::open(weighted(1).opset(16).save("a/one.onnx")).fingerprint(), first);
  EXPECT_EQ(Model::from_bytes(relu().bytes()).fingerprint(),
            Model::open(relu().save()).fingerprint());
}

TEST(Fingerprint, IsRememberedUntilAFileChanges) {
  const Path file = weighted(1).save();
  wait_until_settled(file);
  const store::Cache cache;
  const Model model = Model::open(file);
  const std::string first = model::fingerprint(model, cache);
  // Hashing again would publish a new record in its place.
  const Path record = *std::filesystem::directory_iterator(cache.root() / "fingerprints");
  const std::string record_stamp = os::stamp(record)->text;
  EXPECT_EQ(model::fingerprint(Model::open(file), cache), first);
  EXPECT_EQ(os::stamp(record)->text, record_stamp);

  const auto modified = last_write_time(scratch() / "w.bin");
  last_write_time(write_file("w.bin", "four"), modified);
  EXPECT_NE(model::fingerprint(Model::open(file), cache), first);
  EXPECT_EQ(model::fingerprint(model, store::Cache(false)), first);
}

TEST(Fingerprint, IsRefusedForAModelThatChangedAfterOpening) {
  const Model model = Model::open(weighted(1).save());
  model::expect_unchanged(model);
  write_file("w.bin", "longer");
  EXPECT_THAT(error_of([&] { (void)model.fingerprint(); }).cause(), HasSubstr("w.bin was changed"));
  remove(scratch() / "model.onnx");
  EXPECT_THAT(error_of([&] { model::expect_unchanged(model); }).cause(), HasSubstr("removed"));
}

TEST(Versions, AreRefusedExactlyWhereTheRealRuntimesRefuseThem) {
  std::vector<Graph> graphs;
  for (int ir = 9; ir <= 15; ++ir) graphs.push_back(relu().ir_version(ir));
  for (int opset = 20; opset <= 29; ++opset) graphs.push_back(relu().opset(opset));
  for (int ml = 5; ml <= 6; ++ml) graphs.push_back(relu().opset(ml, "ai.onnx.ml"));
  std::vector runtimes{"oldest", "cpu"};
  if (!on_windows()) runtimes.insert(runtimes.end(), {"openvino", "webgpu"});
  for (const char* runtime : runtimes) {
    const std::string version = version_of(runtime);
    for (const Graph& graph : graphs) {
      const Model model = Model::from_bytes(graph.bytes());
      EXPECT_EQ(passes<Error>([&] { model::expect_supported(model, version); }),
                passes<std::runtime_error>(
                    [&] { const BareSession session(model, {.runtime = runtime}); }))
          << version << ", IR " << model.info().ir_version << ", opset " << model.info().opset;
    }
  }
}

TEST(Versions, NameTheReleaseThatWouldDo) {
  const Model model = Model::from_bytes(relu().ir_version(11).opset(24).bytes());
  const Error error = error_of([&] { model::expect_supported(model, "1.19.2"); });
  EXPECT_EQ(error.code(), ErrorCode::bad_model);
  EXPECT_THAT(error.cause(), AllOf(HasSubstr("IR version 11 and opset 24"), HasSubstr("opset 21")));
  EXPECT_THAT(error.remedy(), HasSubstr("1.24 or newer"));

  const Model future = Model::from_bytes(relu().opset(99).bytes());
  EXPECT_THAT(error_of([&] { model::expect_supported(future, "1.31.0"); }).remedy(),
              HasSubstr("newer than 1.32"));
  for (const char* unknown : {"1.33.0", "2.0.0", "dev"}) {
    EXPECT_NO_THROW(model::expect_supported(future, unknown));
  }
}

// The copy's first output, which must be like the original's and the same on every run.
Tensor constant_output(const Graph& graph) {
  const Model model = Model::from_bytes(graph.bytes());
  const Model copy = model::without_randomness(model).value();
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
  const Model copy = model::without_randomness(piper).value();
  EXPECT_FALSE(copy.info().operators.contains("RandomNormalLike"));
  const Inputs inputs = model::complete_inputs(piper, {}, {.dynamic_size = 8}).inputs;
  const BareSession session(copy);
  const Tensor audio = session.run(inputs).at(0);
  EXPECT_GT(audio.size(), 1000);
  EXPECT_TRUE(std::ranges::equal(audio.bytes(), session.run(inputs).at(0).bytes()));
}

TEST(WithoutRandomness, HasNoCopyOfAnOrtFile) {
  EXPECT_FALSE(model::without_randomness(Model::open(save_as_ort(Model::open(relu().save())))));
}

}  // namespace
}  // namespace ortwise::test
