#include <random>

#include <gmock/gmock.h>

#include "graph/copies.hpp"
#include "graph/encoded.hpp"
#include "graph/graph.hpp"
#include "graph/source.hpp"
#include "model/bare_runtime.hpp"
#include "model/inputs.hpp"
#include "model/model.hpp"
#include "support/base/tensors.hpp"
#include "support/graphs.hpp"

namespace ortwise::test {
namespace {

using enum DType;
using graph::Document;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::UnorderedElementsAre;

Tensor filled(float value, std::int64_t size = 1) {
  return Tensor::from(std::vector(static_cast<std::size_t>(size), value), {size});
}

Document read(const Graph& graph) { return Document(Model::from_bytes(graph.bytes())); }

Graph taking_x() { return Graph().input("x", float32, {1}).output("y", float32); }

double answer(const Model& model, const Inputs& inputs) {
  return element_at(BareSession(model).run(inputs).at(0), 0);
}

double answer(const Document& document, float x) {
  return answer(document.to_model(), {{"x", filled(x)}});
}

Names operators(const std::vector<graph::Node*>& nodes) {
  Names names;
  for (const graph::Node* node : nodes) names.push_back(node->op);
  return names;
}

// The last field at the end of that path of field numbers.
std::string at(const Model& model, const std::vector<std::uint32_t>& path) {
  const auto& bytes = model.impl().bytes;
  model::onnx::Message message({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  for (const std::uint32_t number : path) message = message.message(model::onnx::delimited(number));
  return std::string(message.bytes());
}

// y = x + If(true, branch, branch)
Graph branching(const Graph& branch) {
  Tensor yes = Tensor::zeros(boolean, {});
  set_element(yes, 0, 1);
  return taking_x()
      .initializer("yes", yes)
      .node("If", {"yes"}, {"chosen"}, {{"then_branch", branch}, {"else_branch", branch}})
      .node("Add", {"x", "chosen"}, {"y"});
}

graph::Graph& then_branch(Document& document) {
  return *document.main().find("chosen")->producer->subgraphs().at(0);
}

class RealModel : public testing::TestWithParam<const char*> {};

TEST_P(RealModel, GivesTheSameBitsAfterARoundTrip) {
  const Model original = Model::open(fetched(Path("models") / GetParam()));
  const Document document(original);
  const Model copy = document.to_model();
  EXPECT_EQ(copy.info().operators, original.info().operators);
  EXPECT_EQ(copy.info().metadata, original.info().metadata);
  EXPECT_EQ(copy.info().opsets, original.info().opsets);
  EXPECT_TRUE(Document(copy).to_model().impl().bytes == copy.impl().bytes);

  document.save(scratch() / "saved.onnx", {.durable = false});
  const Model saved = Model::open(scratch() / "saved.onnx");
  EXPECT_THAT(saved.info().external_data, ElementsAre("saved.onnx.data"));
  const Inputs inputs = model::complete_inputs(original, {}, {.dynamic_size = 32}).inputs;
  const Tensor expected = BareSession(original).run(inputs).at(0);
  for (const Model& model : {copy, saved}) {
    EXPECT_TRUE(std::ranges::equal(BareSession(model).run(inputs).at(0).bytes(), expected.bytes()));
  }
}

INSTANTIATE_TEST_SUITE_P(Document, RealModel,
                         testing::Values("magika/model.onnx", "minilm/model.onnx",
                                         "minilm-int8/model.onnx", "ocr/det.onnx"));

TEST(Document, KeepsSilerosBranches) {
  const Model original = Model::open(fetched("models/silero/model.onnx"));
  Document(original).save(scratch() / "saved.onnx");
  const Model saved = Model::open(scratch() / "saved.onnx");
  EXPECT_EQ(saved.info().operators, original.info().operators);
  for (const std::int64_t rate : {8000, 16000}) {
    const Inputs given{{"sr", Tensor::from(Ints{rate}, {})},
                       {"input", Tensor::from(std::vector(512, 0.1F), {1, 512})}};
    const Inputs inputs = model::complete_inputs(original, given, {.dynamic_size = 1}).inputs;
    EXPECT_EQ(answer(saved, inputs), answer(original, inputs));
  }
}

TEST(Document, KeepsWhatItDoesNotUnderstandAtEveryLevel) {
  const auto mark = [](const char* text) { return field(99, text); };
  const std::string type =
      field(1, field(1, 1) + field(2, field(1, field(1, -1) + mark("dimension")))) + mark("type");
  const std::string future = field(8, "w") + field(1, 3) + field(2, 77) + field(9, "abc");
  const std::string sparse = field(1, field(8, "s") + field(2, 1)) + mark("sparse");
  const std::string subgraph = field(1, "body") + field(20, 5) + field(6, mark("subgraph"));
  const std::string node = field(1, "x") + field(1, "") + field(1, "w") + field(1, "s") +
                           field(2, "y") + field(4, "New") + field(6, "doc") + mark("node") +
                           field(5, subgraph + mark("attribute"));
  const std::string declared = field(1, "y") + field(2, sequence_type(tensor_type(int8)).bytes);
  const std::string graph = field(1, node) + field(5, future + mark("tensor")) + field(15, sparse) +
                            field(11, field(1, "x") + field(2, type) + mark("input")) +
                            field(12, declared) + field(14, "annotation") + mark("graph");
  const std::string reference = field(1, "axis") + field(20, 2) + field(21, "callers");
  const std::string function = field(1, "F") + field(6, "callers") + mark("function") +
                               field(7, field(4, "Op") + field(5, reference));
  const Model original = from_text(field(1, 9) + field(7, graph) + field(25, function) +
                                   field(8, field(2, 17) + mark("opset")) + mark("model"));

  Document document(original);
  EXPECT_EQ(error_of([&] { (void)document.main().find("w")->weight->tensor(); }).code(),
            ErrorCode::bad_model);
  document.save(scratch() / "saved.onnx");
  const std::vector<std::vector<std::uint32_t>> paths{
      {99},   {8, 99}, {7, 99}, {7, 14}, {7, 1, 99}, {7, 1, 6}, {7, 1, 5, 99}, {7, 1, 5, 6, 99},
      {7, 5}, {7, 15}, {7, 11}, {7, 12}, {25, 99},   {25, 6},   {25, 7, 5, 21}};
  for (const Model& copy :
       {document.to_model(), from_text(os::read_file(scratch() / "saved.onnx"))}) {
    for (const auto& path : paths) {
      EXPECT_NE(at(original, path), "");
      EXPECT_EQ(at(copy, path), at(original, path)) << testing::PrintToString(path);
    }
    EXPECT_EQ(Document(copy).main().nodes().at(0)->inputs.at(1), nullptr);
  }
}

TEST(Document, InheritsWhatItsModelWasOpenedWith) {
  const Graph relu = taking_x().node("Relu", {"x"}, {"y"});
  const Path file = relu.save();
  const Model copy = Document(Model::open(file)).to_model();
  EXPECT_EQ(copy.impl().display_name, file.string());
  EXPECT_EQ(copy.impl().data_folder, scratch());
  EXPECT_TRUE(model::may_be_stored(copy));
  EXPECT_FALSE(model::may_be_stored(read(relu).to_model()));
}

TEST(Document, RefusesFilesThatChangedAndOrtFiles) {
  const Graph sum =
      taking_x().external_initializer("w", filled(1), "w.bin").node("Add", {"x", "w"}, {"y"});
  const Model model = Model::open(sum.save());
  const Model ort = Model::open(save_as_ort(model));
  EXPECT_THAT(error_of([&] { Document{ort}; }).cause(), HasSubstr("own format"));
  const Document document(model);
  write_file("w.bin", "longer than before");
  EXPECT_THAT(error_of([&] { (void)document.main().find("w")->weight->tensor(); }).cause(),
              HasSubstr("changed"));
  EXPECT_THAT(error_of([&] { (void)document.to_model(); }).cause(), HasSubstr("changed"));
}

TEST(Document, GivesAModelOrAnErrorForRandomDamage) {
  const Graph draw = Graph().node("RandomUniformLike", {"w"}, {"r"}).output("r", float32);
  const std::string original = branching(draw)
                                   .initializer("w", filled(2, 3))
                                   .function("mine", "Draw", Graph(draw).input("w", float32, {}))
                                   .node("Constant", {}, {"c"}, {{"value_ints", Ints{1, 2}}})
                                   .text();
  std::mt19937 random(1);
  int written = 0;
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string bytes = original;
    for (int i = 0; i <= round % 3; ++i)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      Document document(graph::without_randomness(from_text(bytes)).value());
      for (const graph::Value* value : document.main().values()) {
        if (value->weight) (void)value->weight->tensor().clone();
      }
      ++written;
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), ErrorCode::bad_model) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(written, 100);
  EXPECT_GT(refused, 100);
}

TEST(Document, TakesTheLastOfTwoConstantsAndRefusesOtherNamesGivenTwice) {
  const Graph twice = taking_x()
                          .node("Constant", {}, {"c"}, {{"value", filled(1)}})
                          .node("Constant", {}, {"c"}, {{"value", filled(2)}})
                          .node("Add", {"x", "c"}, {"y"});
  EXPECT_EQ(answer(read(twice), 1), 3);
  EXPECT_THAT(error_of([&] { read(Graph(twice).node("Neg", {"x"}, {"y"})); }).cause(),
              HasSubstr("'y' twice"));
}

TEST(Weight, IsReadFromEveryPlaceAndAlwaysAligned) {
  const std::string two(reinterpret_cast<const char*>(filled(2).bytes().data()), 4);
  write_file("w.bin", "?" + two);
  const std::string header = field(1, 1) + field(2, 1);
  const std::string weights = field(5, header + field(8, "typed") + field(4, two)) +
                              field(5, header + field(8, "short") + field(9, "ab")) +
                              field(5, external_floats("odd", 1, "w.bin", 1));
  const Graph nodes = Graph()
                          .initializer("raw", filled(2))
                          .node("Constant", {}, {"tensor"}, {{"value", filled(2)}})
                          .node("Constant", {}, {"real"}, {{"value_float", 2.F}})
                          .node("Constant", {}, {"integer"}, {{"value_int", 2}})
                          .node("Constant", {}, {"integers"}, {{"value_ints", Ints{2}}});
  std::vector<Tensor> tensors;
  {
    const Document document(
        Model::open(write_file("model.onnx", nodes.text() + field(7, weights))));
    for (const char* name : {"typed", "odd", "raw", "tensor", "real", "integer", "integers"}) {
      tensors.push_back(document.main().find(name)->weight.value().tensor());
    }
    EXPECT_THAT(error_of([&] { (void)document.main().find("short")->weight->tensor(); }).cause(),
                HasSubstr("needs 4 bytes"));
  }
  for (const Tensor& tensor : tensors) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(tensor.bytes().data()) % 4, 0);
    EXPECT_EQ(element_at(tensor, 0), 2);
  }
}

TEST(Save, AlignsTheLargerWeightsInOneFileAndNeedsNoOriginal) {
  const Graph inner = Graph()
                          .initializer("inner", filled(7, 20001))
                          .node("ReduceMax", {"inner"}, {"r"})
                          .output("r", float32);
  const Path original = branching(inner)
                            .external_initializer("small", filled(3), "w.bin")
                            .external_initializer("first", filled(2, 1001), "w.bin")
                            .initializer("second", filled(5, 1001))
                            .save("original/model.onnx");
  {
    Document document(Model::open(original));
    graph::Graph& main = document.main();
    main.replace(main.find("y"),
                 main.add("Sum", {main.find("y"), main.find("small"), main.find("first"),
                                  main.find("second"), main.add_weight("new", filled(1, 1001))}));
    document.save(scratch() / "split.onnx");
    document.save(scratch() / "whole.onnx", {.most_inline = 1U << 20U});
  }
  remove_all(original.parent_path());

  const Model split = Model::open(scratch() / "split.onnx");
  const Model whole = Model::open(scratch() / "whole.onnx");
  EXPECT_THAT(split.info().external_data, ElementsAre("split.onnx.data"));
  EXPECT_THAT(whole.info().external_data, IsEmpty());
  for (const Model& saved : {split, whole}) EXPECT_EQ(answer(saved, {{"x", filled(1)}}), 19);
  Document document(split);
  const auto offset = [&](const char* name) {
    return then_branch(document).find(name)->weight->source().place.value().offset;
  };
  for (const char* name : {"first", "second", "new"}) EXPECT_EQ(offset(name) % 64, 0);
  EXPECT_EQ(offset("inner") % 4096, 0);
}

TEST(Save, TakesAlongTheExternalDataOfWhatItKeepsEncoded) {
  write_file("original/w.bin", std::string(8, 'w'));
  const std::string sparse = field(1, external_floats("s", 1, "w.bin", 0));
  const std::string function_default = field(1, "a") + field(5, external_floats("", 1, "w.bin", 4));
  const std::string text =
      Graph().text() + field(7, field(15, sparse)) + field(25, field(11, function_default));
  Document(from_text(text, scratch() / "original")).save(scratch() / "saved.onnx");
  const Model saved = from_text(os::read_file(scratch() / "saved.onnx"));
  EXPECT_EQ(at(saved, {7, 15, 1, 9}), "wwww");
  EXPECT_EQ(at(saved, {25, 11, 5, 9}), "wwww");
}

TEST(Graph, SortsNodesAndListsEachRead) {
  const Graph branch = Graph().node("Mul", {"a", "a"}, {"r"}).output("r", float32);
  Document document = read(branching(branch).node("Neg", {"x"}, {"a"}));
  graph::Graph& main = document.main();
  EXPECT_THAT(operators(main.nodes()), ElementsAre("Neg", "If", "Add"));
  EXPECT_THAT(operators(main.find("a")->readers), ElementsAre("Mul", "Mul", "Mul", "Mul"));
  EXPECT_EQ(main.find("r"), nullptr);
  EXPECT_EQ(then_branch(document).find("a"), main.find("a"));

  main.replace(main.find("a"), main.add("Add", {main.find("x"), main.find("x")}));
  EXPECT_THAT(operators(main.nodes()), ElementsAre("Add", "If", "Add"));
  EXPECT_EQ(answer(document, 3), 39);

  main.replace(main.find("chosen"), main.find("x"));
  EXPECT_THAT(operators(main.nodes()), ElementsAre("Add"));
  EXPECT_THAT(operators(main.find("x")->readers), ElementsAre("Add", "Add"));
  EXPECT_EQ(Document(document.to_model()).main().find("yes"), nullptr);
}

TEST(Replace, KeepsTheNamesOfOutputs) {
  Document document = read(
      taking_x().node("Neg", {"x"}, {"y"}).node("Abs", {"x"}, {"z"}).output("z", float32, {"n"}));
  graph::Graph& main = document.main();
  main.replace(main.find("z"), main.add("Relu", {main.find("x")}));
  main.replace(main.find("y"), main.find("z"));
  const Model model = document.to_model();
  EXPECT_THAT(model.info().operators, ElementsAre(Pair("Identity", 1), Pair("Relu", 1)));
  EXPECT_EQ(model.info().outputs.at(0).name, "y");
  EXPECT_EQ(model.info().outputs.at(1).name, "z");
  EXPECT_EQ(model.info().outputs.at(1).shape->at(0).name, "n");
  EXPECT_EQ(answer(document, 3), 3);
}

TEST(Replace, LeavesTheOldValueToTheNodesThatReplaceIt) {
  Document document = read(taking_x()
                               .node("Neg", {"x"}, {"a"})
                               .node("Abs", {"x"}, {"b"})
                               .node("Sub", {"a", "b"}, {"y"}));
  graph::Graph& main = document.main();
  graph::Value* a = main.find("a");
  graph::Value* b = main.find("b");
  graph::Value* product = main.add("Mul", {a, b});
  graph::Value* chain = product;
  for (int i = 0; i < 100; ++i) chain = main.add("Identity", {chain});
  main.replace(a, chain);
  main.replace(b, main.add("Neg", {product}));
  EXPECT_EQ(answer(document, 3), -18);

  main.replace(main.find("x"), main.add("Add", {main.find("x"), main.find("x")}));
  EXPECT_EQ(answer(document, 3), -72);
}

TEST(Replace, SparesNodesThatAreNotUsedYetAndWritingDropsThem) {
  Document document = read(
      taking_x().node("Neg", {"x"}, {"a"}).node("Abs", {"a"}, {"y"}).node("Exp", {"x"}, {"idle"}));
  graph::Graph& main = document.main();
  graph::Value* x = main.find("x");
  graph::Value* a = main.find("a");
  graph::Value* waiting = main.add("Mul", {x, main.add_weight("w", filled(10))});
  main.add("Mul", {x, main.add_weight("never", filled(10))});
  main.replace(main.find("y"), main.add("Relu", {x}));
  EXPECT_EQ(a->producer->graph, nullptr);
  EXPECT_NE(waiting->producer->graph, nullptr);

  main.replace(main.find("y"), main.add("Add", {waiting, a}));
  EXPECT_EQ(answer(document, 3), 27);
  const Document written(document.to_model());
  EXPECT_THAT(operators(written.main().nodes()), UnorderedElementsAre("Neg", "Exp", "Mul", "Add"));
  EXPECT_EQ(written.main().find("never"), nullptr);
}

TEST(Replace, IsNotMisledByAnInnerNameThatHidesAnOuterOne) {
  const Graph branch =
      Graph().initializer("w", filled(100)).node("Add", {"w", "a"}, {"r"}).output("r", float32);
  Document document =
      read(branching(branch).initializer("w", filled(10)).node("Neg", {"x"}, {"a"}));
  document.main().replace(document.main().find("a"), document.main().find("w"));
  EXPECT_EQ(answer(document, 1), 111);
}

TEST(Replace, GivesAnOuterValueAsASubgraphsOutputButNotTheReverse) {
  Document document = read(branching(Graph().node("Neg", {"x"}, {"r"}).output("r", float32)));
  graph::Graph& branch = then_branch(document);
  EXPECT_EQ(error_of([&] { branch.replace(branch.find("x"), branch.find("r")); }).code(),
            ErrorCode::usage);
  branch.replace(branch.find("r"), branch.find("x"));
  EXPECT_EQ(answer(document, 3), 6);
}

TEST(Graph, MakesNamesThatNothingElseHas) {
  Document document = read(branching(Graph().node("Neg", {"x"}, {"r"}).output("r", float32)));
  graph::Graph& main = document.main();
  EXPECT_THAT(main.add_weight("r", filled(1))->name, testing::StartsWith("r_"));
  const graph::Value* first = main.add("Neg", {main.find("x")});
  const graph::Value* second = main.add("Neg", {main.find("x")});
  EXPECT_NE(first->name, second->name);
  EXPECT_NE(first->producer->name, second->producer->name);
}

TEST(Graph, HasNewWeightsInFunctionsAndAtIrVersion3) {
  const Graph body = Graph().node("Neg", {"x"}, {"r"}).output("r", float32);
  const Graph calling = taking_x()
                            .function("mine", "F", Graph(body).opset(17).input("x", float32, {}))
                            .node("F", {"x"}, {"y"}, {}, "mine");
  const Graph old = branching(body).ir_version(3).opset(9).input("yes", boolean, {});
  for (const auto& [graph, expected] : {std::pair(calling, -300), std::pair(old, -270)}) {
    Document document = read(graph);
    EXPECT_EQ(document.main().inputs().size(), 1);
    document.each_graph([](graph::Graph& one) {
      graph::Value* output = one.outputs().at(0);
      one.replace(output, one.add("Mul", {output, one.add_weight("ten", filled(10))}));
    });
    EXPECT_EQ(answer(document, 3), expected);
    EXPECT_EQ(document.to_model().impl().defaulted_inputs.size(), document.ir_version < 4 ? 2 : 0);
  }
}

TEST(Graph, TurnsInputsIntoWeightsAndBack) {
  Document document = read(taking_x()
                               .input("w", float32, {"n"})
                               .initializer("w", filled(2))
                               .node("Constant", {}, {"c"}, {{"value", filled(5)}})
                               .node("Sum", {"x", "w", "c"}, {"y"}));
  graph::Graph& main = document.main();
  EXPECT_EQ(answer(document.to_model(), {{"x", filled(1)}, {"w", filled(10)}}), 16);
  main.make_constant(main.find("w"));
  main.make_input(main.find("c"));
  const Model model = document.to_model();
  EXPECT_THAT(model.impl().defaulted_inputs, IsEmpty());
  EXPECT_THAT(model.info().operators, ElementsAre(Pair("Sum", 1)));
  EXPECT_EQ(answer(model, {{"x", filled(1)}, {"c", filled(100)}}), 103);
}

TEST(Graph, IsBuiltFromNothing) {
  Document document;
  graph::Graph& main = document.main();
  graph::Value* first = main.add("Split", {main.add_input("x", float32, graph::dimensions({-1}))});
  main.add_output(main.output_of(*first->producer, 1));
  EXPECT_EQ(answer(document.to_model(), {{"x", Tensor::from(std::vector{1.F, 2.F}, {2})}}), 2);
}

// Anything quadratic would take hours, and recursion would overflow the stack.
TEST(Graph, ChangesAChainOfAHundredThousandNodes) {
  constexpr int length = 100'000;
  Graph chain = Graph().input("0", float32, {1}).initializer("w", filled(1));
  for (int i = length; i > 0; --i)
    chain.node("Add", {std::to_string(i - 1), "w"}, {std::to_string(i)});
  Document document = read(chain.output(std::to_string(length), float32));
  graph::Graph& main = document.main();
  for (const char* op : {"Sub", "Mul"}) {
    for (const graph::Node* node : main.nodes())
      main.replace(node->output(), main.add(op, node->inputs));
  }
  EXPECT_THAT(document.to_model().info().operators, ElementsAre(Pair("Mul", length)));
  main.replace(main.outputs()[0], main.inputs()[0]);
  EXPECT_THAT(operators(main.nodes()), ElementsAre("Identity"));
}

}  // namespace
}  // namespace ortwise::test
