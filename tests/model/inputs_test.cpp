#include <set>

#include <gmock/gmock.h>

#include "model/bare_runtime.hpp"
#include "model/inputs.hpp"
#include "support/base/tensors.hpp"
#include "support/graphs.hpp"

namespace ortwise::test {
namespace {

using enum DType;
using model::Recipe;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;

Model real(const std::string& name) { return Model::open(fetched("models/" + name)); }

model::Completed complete(const Graph& graph, const Inputs& given = {}, const Recipe& recipe = {}) {
  return model::complete_inputs(Model::from_bytes(graph.bytes()), given, recipe);
}

Names shapes(const model::Completed& completed) {
  Names texts;
  for (const Input& input : completed.inputs)
    texts.push_back(shape_text(input.value.tensor().shape()));
  return texts;
}

std::set<double> values(const model::Completed& completed, std::size_t index) {
  const Tensor& tensor = completed.inputs.at(index).value.tensor();
  std::set<double> found;
  for (std::size_t i = 0; i < tensor.size(); ++i) found.insert(element_at(tensor, i));
  return found;
}

template <class Action>
std::string bad_input(Action action) {
  const Error error = error_of(action);
  EXPECT_EQ(error.code(), ErrorCode::bad_input);
  return error.what();
}

TEST(Generation, MakesInputsThatTheRealModelsRun) {
  for (const std::string name :
       {"minilm/model.onnx", "minilm-int8/model.onnx", "magika/model.onnx", "silero/model.onnx",
        "ocr/det.onnx", "ocr/rec.onnx", "ocr/cls.onnx"}) {
    const Model model = real(name);
    const auto completed =
        model::complete_inputs(model, {}, {.dynamic_size = name.starts_with("silero") ? 512 : 64});
    EXPECT_TRUE(completed.guessed_shapes);
    EXPECT_GT(BareSession(model).run(completed.inputs).at(0).size(), 0) << name;
  }
}

TEST(Generation, GivesMasksLengthsRatesStatesAndSettingsTheirValues) {
  const auto minilm = model::complete_inputs(real("minilm-int8/model.onnx"), {}, {});
  EXPECT_THAT(*values(minilm, 0).rbegin(), AllOf(Ge(256), Le(30521)));
  EXPECT_THAT(values(minilm, 1), ElementsAre(1));
  EXPECT_THAT(values(minilm, 2), ElementsAre(0, 1));

  const auto piper = model::complete_inputs(real("piper/model.onnx"),
                                            {{"input", Tensor::zeros(int64, {2, 9})}}, {});
  EXPECT_THAT(shapes(piper), ElementsAre("[2,9]", "[2]", "[3]"));
  EXPECT_THAT(piper.generated, ElementsAre("input_lengths", "scales"));
  EXPECT_FALSE(piper.guessed_shapes);
  EXPECT_THAT(values(piper, 1), ElementsAre(9));
  EXPECT_THAT(values(piper, 2), ElementsAre(1));

  const auto silero =
      model::complete_inputs(real("silero/model.onnx"), {}, {.shapes = {{"input", {4, 512}}}});
  EXPECT_THAT(shapes(silero), ElementsAre("[4,512]", "[2,4,128]", "[]"));
  EXPECT_THAT(values(silero, 1), ElementsAre(0));
  EXPECT_THAT(values(silero, 2), ElementsAre(16000));
}

TEST(Generation, NeverHoldsAModelsOnlyDataConstant) {
  EXPECT_EQ(values(complete(Graph().input("x", float32, {3})), 0).size(), 3);
  EXPECT_EQ(values(complete(Graph().input("state", float32, {1, 8})), 0).size(), 8);
}

TEST(Generation, KeepsIndicesInsideTheSmallestTableThatTheyReach) {
  const Graph graph =
      Graph()
          .input("ids", int32, {2000})
          .input("free", int64, {5000})
          .initializer("large", Tensor::zeros(float32, {50, 2}))
          .node("Constant", {}, {"packed"}, {{"value", Tensor::zeros(int8, {9, 3})}})
          .node("DequantizeLinear", {"packed", "scale"}, {"small"})
          .node("Gather", {"large", "ids"}, {"a"})
          .node("Cast", {"ids"}, {"wide"})
          .node("Unsqueeze", {"wide", "axes"}, {"deep"})
          .node("Gather", {"small", "deep"}, {"b"}, {{"axis", -1}});
  EXPECT_THAT(values(complete(graph), 0), ElementsAre(0, 1, 2));
  EXPECT_EQ(*values(complete(graph), 1).rbegin(), 255);
}

TEST(Generation, KeepsAListOfSizesSmall) {
  const Graph graph = Graph()
                          .input("x", float32, {2, 2})
                          .input("repeats", int32, {60})
                          .input("sizes", int64, {60})
                          .input("height_and_width", int64, {2})
                          .input("data", int64, {60})
                          .node("Cast", {"repeats"}, {"wide"})
                          .node("Tile", {"data", "wide"}, {"a"})
                          .node("Resize", {"x", "", "", "sizes"}, {"b"})
                          .node("Expand", {"x", "height_and_width"}, {"c"});
  const auto completed = complete(graph);
  EXPECT_THAT(values(completed, 1), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(values(completed, 2), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_GT(*values(completed, 3).rbegin(), 5);
  EXPECT_GT(*values(completed, 4).rbegin(), 5);
}

TEST(Generation, KeepsShiftsAndExponentsSmall) {
  const auto completed = complete(Graph()
                                      .input("x", uint32, {200})
                                      .input("shift", uint32, {200})
                                      .input("exponent", int64, {200})
                                      .node("BitShift", {"x", "shift"}, {"a"})
                                      .node("Pow", {"x", "exponent"}, {"b"}));
  EXPECT_GT(*values(completed, 0).rbegin(), 7);
  EXPECT_EQ(*values(completed, 1).rbegin(), 7);
  EXPECT_THAT(values(completed, 2), ElementsAre(0, 1, 2, 3));
}

TEST(Generation, CoversEveryType) {
  for (int number = 1; number <= 20; ++number) {
    const auto dtype = static_cast<DType>(number);
    SCOPED_TRACE(to_string(dtype));
    const auto completed = complete(Graph().input("x", dtype, {200}).input("y", dtype, {}));
    EXPECT_THAT(shapes(completed), ElementsAre("[200]", "[]"));
    const Tensor& tensor = completed.inputs[0].value.tensor();
    ASSERT_EQ(tensor.dtype(), dtype);
    if (dtype == string) {
      EXPECT_THAT(tensor.data<std::string>(), Each(testing::Ne("")));
      continue;
    }
    EXPECT_FALSE(std::ranges::equal(tensor.bytes(), Tensor::zeros(dtype, {200}).bytes()));
    if (is_floating(dtype)) {
      EXPECT_THAT(values(completed, 0), Each(AllOf(Ge(-1), Le(1))));
    } else if (is_integer(dtype)) {
      EXPECT_THAT(values(completed, 0), Each(AllOf(Ge(0), Le(255))));
    }
  }
}

TEST(Generation, MakesSequencesAndMapsAndLeavesOptionalsOut) {
  const Model model =
      Model::from_bytes(Graph()
                            .input("list", sequence_type(tensor_type(float32, {2, 3})))
                            .input("maybe", optional_type(tensor_type(float32, {2})))
                            .input("table", map_type(string, tensor_type(float32)))
                            .bytes());
  const auto completed = model::complete_inputs(model, {}, {});
  EXPECT_THAT(completed.generated, ElementsAre("list", "table"));
  EXPECT_THAT(completed.inputs[0].value.items().at(0).tensor().shape(), ElementsAre(2, 3));
  EXPECT_NO_THROW(model::check_inputs(model, completed.inputs));
  EXPECT_EQ(model::signature_text(model::input_named(model, "maybe")), "optional(float32[2])");
}

TEST(Generation, DependsOnTheSeedAndTheNameAlone) {
  const Graph graph = Graph().input("a", uint8, {4}).input("b", uint8, {4});
  const auto completed = complete(graph);
  // FNV-1a of "0 a" seeds SplitMix64, so these hold on every platform.
  EXPECT_THAT(completed.inputs[0].value.tensor().data<std::uint8_t>(),
              ElementsAre(160, 152, 43, 178));
  EXPECT_NE(values(completed, 0), values(completed, 1));
  EXPECT_EQ(values(complete(graph, {{"a", Tensor::zeros(uint8, {4})}}), 1), values(completed, 1));
  EXPECT_NE(values(complete(graph, {}, {.seed = 1}), 1), values(completed, 1));
}

TEST(Generation, SizesDimensionsToAgree) {
  const Graph graph = Graph()
                          .input("counts", float32, {"n"})
                          .input("x", float32, {"n", "t"})
                          .input("like_x", float32, {unknown_dim, "unk__7"})
                          .input("memory", float32, {"t", "batch", "m"})
                          .input("wave", float32, {unknown_dim});
  EXPECT_THAT(shapes(complete(graph)), ElementsAre("[1]", "[1,64]", "[1,64]", "[64,1,64]", "[64]"));
  EXPECT_THAT(shapes(complete(graph, {{"x", Tensor::zeros(float32, {3, 7})}},
                              {.dimensions = {{"m", 5}, {"t", 9}}})),
              ElementsAre("[3]", "[3,7]", "[3,7]", "[7,3,5]", "[64]"));
  EXPECT_THAT(shapes(complete(Graph().input("x", float32, {"?", 3, "?", "?"}))),
              ElementsAre("[1,3,64,64]"));
  EXPECT_FALSE(complete(Graph().input("x", float32, {"n", 3}), {}, {.dimensions = {{"n", 8}}})
                   .guessed_shapes);
}

TEST(Generation, RefusesRecipesThatCannotBeMet) {
  const auto refusal = [](const Recipe& recipe) {
    return bad_input(
        [&] { complete(Graph().input("pixels", float32, {"n", 3, "h", "w"}), {}, recipe); });
  };
  EXPECT_THAT(refusal({.shapes = {{"pixel", {1}}}}), HasSubstr("did you mean 'pixels'"));
  EXPECT_THAT(refusal({.shapes = {{"pixels", {1, 4, 8, 8}}}}),
              HasSubstr("float32[n,3,h,w], and the shape [1,4,8,8] came"));
  EXPECT_THAT(refusal({.shapes = {{"pixels", {1, 3, -8, 8}}}}), HasSubstr("negative"));
  EXPECT_THAT(refusal({.dimensions = {{"h", -1}}}), HasSubstr("negative"));
  EXPECT_THAT(refusal({.dynamic_size = 20'000}), HasSubstr("the limit is 4 GiB"));
  EXPECT_THAT(refusal({.dynamic_size = 1LL << 62}), HasSubstr("the limit is 4 GiB"));
  EXPECT_THAT(bad_input([] { complete(Graph().input("x", static_cast<DType>(22), {2})); }),
              HasSubstr("int4"));
}

TEST(Checking, SaysWhatWasExpectedAndWhatCame) {
  const Model model = Model::from_bytes(Graph()
                                            .input("image", float32, {"batch", 3})
                                            .input("bias", float32, {1})
                                            .initializer("bias", Tensor::zeros(float32, {1}))
                                            .bytes());
  const auto refusal = [&](const Inputs& inputs) {
    return bad_input([&] { model::check_inputs(model, inputs); });
  };
  const Tensor good = Tensor::zeros(float32, {5, 3});
  EXPECT_THAT(refusal({{"imgae", good}}), HasSubstr("did you mean 'image'"));
  EXPECT_THAT(refusal({{"image", good}, {"image", good}}), HasSubstr("twice"));
  EXPECT_THAT(refusal({}), HasSubstr("'image' is missing"));
  EXPECT_THAT(refusal({{"image", Value::sequence({good})}}), HasSubstr("a sequence came"));
  EXPECT_THAT(refusal({{"image", Tensor::zeros(float64, {5, 3})}}),
              HasSubstr("expected float32[batch,3], and float64[5,3] came"));
  EXPECT_THAT(refusal({{"image", Tensor::zeros(float32, {3})}}), HasSubstr("wrong rank"));
  EXPECT_THAT(refusal({{"image", Tensor::zeros(float32, {5, 4})}}),
              HasSubstr("dimension 1 of size 3, not 4"));
  EXPECT_THAT(refusal({{"image", good}, {"bias", good}}), HasSubstr("'bias' has the wrong rank"));

  const Inputs overriding{{"bias", Tensor::zeros(float32, {1})}, {"image", good}};
  EXPECT_NO_THROW(model::check_inputs(model, overriding));
  const auto completed = model::complete_inputs(model, overriding, {});
  EXPECT_THAT(shapes(completed), ElementsAre("[5,3]", "[1]"));
  EXPECT_EQ(completed.inputs[0].value.tensor().bytes().data(), good.bytes().data());
}

}  // namespace
}  // namespace ortwise::test
