#include <random>

#include <gmock/gmock.h>

#include "model/bare_runtime.hpp"
#include "model/inputs.hpp"
#include "model/model.hpp"
#include "support/graphs.hpp"
#include "support/os/system.hpp"

namespace ortwise::test {
namespace {

using namespace std::string_literals;
using enum DType;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Pair;

Model from_text(std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return Model::from_bytes({bytes.begin(), bytes.end()});
}

ModelInfo info_of(const Graph& graph) { return from_text(graph.text()).info(); }

Names signatures(const std::vector<ValueInfo>& values) {
  Names texts;
  for (const ValueInfo& value : values)
    texts.push_back(value.name + " " + model::signature_text(value));
  return texts;
}

// The cause and the remedy.
std::string refusal(const Path& file) {
  const Error error = error_of([&] { Model::open(file); });
  EXPECT_EQ(error.code(), ErrorCode::bad_model);
  EXPECT_THAT(error.message(), HasSubstr(file.string()));
  return error.cause() + "\n" + error.remedy();
}

Graph branch(const std::string& op) {
  return Graph().node(op, {"x"}, {op + "_out"}).output(op + "_out", float32);
}

// Runs on a real runtime, and has a little of everything.
Graph assorted() {
  return Graph()
      .input("x", float32, {"batch", 2})
      .input("ids", int64, {unknown_dim})
      .input("flag", boolean, {})
      .input("table", float32, {3, 2})
      .initializer("table", Tensor::zeros(float32, {3, 2}))
      .node("Gather", {"table", "ids"}, {"rows"})
      .node("RandomNormalLike", {"rows"}, {"noise"})
      .node("If", {"flag"}, {"y"},
            {{"then_branch", branch("Relu")}, {"else_branch", branch("Abs")}})
      .node("ZipMap", {"y"}, {"scores"}, {{"classlabels_int64s", Ints{4, 7}}}, "ai.onnx.ml")
      .output("noise", float32, {"n", 2})
      .output("scores", sequence_type(map_type(int64, tensor_type(float32))));
}

Graph with_data(const std::string& location) {
  return Graph()
      .external_initializer("a", Tensor::zeros(float32, {4}), location)
      .external_initializer("b", Tensor::zeros(float32, {6}), location);
}

TEST(Reading, ReportsTheSameOfAFileOfBytesAndOfTheOrtFormat) {
  const Model onnx = Model::open(assorted().metadata("rate", "24000").save());
  const Path ort = save_as_ort(onnx);
  EXPECT_FALSE(onnx.impl().ort_format);
  EXPECT_TRUE(Model::open(ort).impl().ort_format);
  for (const Model& model : {onnx, from_text(os::read_file(onnx.impl().file)), Model::open(ort),
                             from_text(os::read_file(ort))}) {
    const ModelInfo& info = model.info();
    EXPECT_THAT(signatures(info.inputs),
                ElementsAre("x float32[batch,2]", "ids int64[?]", "flag bool[]"));
    EXPECT_THAT(signatures(info.outputs),
                ElementsAre("noise float32[n,2]", "scores sequence(map(int64,float32))"));
    EXPECT_THAT(info.operators, ElementsAre(Pair("Abs", 1), Pair("Gather", 1), Pair("If", 1),
                                            Pair("RandomNormalLike", 1), Pair("Relu", 1),
                                            Pair("ai.onnx.ml.ZipMap", 1)));
    EXPECT_THAT(info.opsets, IsSupersetOf({Pair("ai.onnx", 17), Pair("ai.onnx.ml", 1)}));
    EXPECT_THAT(info.metadata, ElementsAre(Pair("rate", "24000")));
    EXPECT_EQ(info.opset, 17);
    EXPECT_EQ(info.ir_version, 9);
    EXPECT_EQ(info.producer, "ortwise-tests");
    EXPECT_THAT(model.impl().index_limits, ElementsAre(Pair("ids", 3)));
  }
}

TEST(Reading, KnowsTheRealModels) {
  const auto info = [](const std::string& name) {
    return Model::open(fetched("models/" + name)).info();
  };
  const ModelInfo minilm = info("minilm/model.onnx");
  EXPECT_EQ(signatures(minilm.inputs).at(2), "token_type_ids int64[batch_size,sequence_length]");
  EXPECT_EQ(minilm.precision, Precision::fp32);
  EXPECT_EQ(minilm.opset, 11);
  EXPECT_EQ(minilm.producer, "pytorch 2.0.1");
  EXPECT_THAT(signatures(info("ocr/cls.onnx").inputs), ElementsAre("x float32[?,3,?,?]"));
  EXPECT_TRUE(info("ocr/rec.onnx").metadata.contains("character"));
  EXPECT_TRUE(info("silero/model.onnx").operators.contains("Conv"));
  const Model quantised = Model::open(fetched("models/minilm-int8/model.onnx"));
  EXPECT_EQ(quantised.info().precision, Precision::int8);
  EXPECT_EQ(Model::open(save_as_ort(quantised)).info().precision, Precision::int8);
}

TEST(Reading, LeavesTheWeightsUnread) {
  const std::uint64_t before = os::peak_memory_bytes();
  const Model model = Model::open(fetched("models/minilm/model.onnx"));
  EXPECT_EQ(model.fingerprint().size(), 32);
  EXPECT_LT(os::peak_memory_bytes() - before, model.impl().total_bytes / 2);
}

TEST(Reading, CountsTheOperatorsOfFunctions) {
  const Graph body = branch("Relu").input("x", float32, {});
  EXPECT_THAT(
      info_of(Graph().function("mine", "F", body).node("F", {"a"}, {"b"}, {}, "mine")).operators,
      ElementsAre(Pair("Relu", 1), Pair("mine.F", 1)));
}

TEST(Reading, ShapesAreStaticOnlyIfEveryInputHasEverySize) {
  const auto is_static = [](const Type& type) {
    return info_of(Graph().input("a", float32, {2}).input("b", type).output("y", float32))
        .static_shapes;
  };
  EXPECT_TRUE(is_static(tensor_type(float32, {1, 0})));
  EXPECT_TRUE(is_static(optional_type(tensor_type(float32, {}))));
  for (const Dim& dim : {Dim(-1), Dim("n"), unknown_dim})
    EXPECT_FALSE(is_static(tensor_type(float32, {dim})));
  EXPECT_FALSE(is_static(tensor_type(float32)));
  EXPECT_FALSE(is_static(sequence_type(tensor_type(float32, {2}))));
}

TEST(Precision, IsInt8ForEveryKindOfQuantisation) {
  const auto precision = [](const std::string& op, const std::string& domain) {
    return info_of(Graph().node(op, {}, {}, {}, domain)).precision;
  };
  for (const char* op :
       {"DequantizeLinear", "QLinearConv", "DynamicQuantizeLinear", "MatMulInteger"}) {
    EXPECT_EQ(precision(op, ""), Precision::int8) << op;
  }
  EXPECT_EQ(precision("MatMulNBits", "com.microsoft"), Precision::int8);
  EXPECT_EQ(precision("QuickGelu", "com.microsoft"), Precision::fp32);
}

TEST(Precision, FollowsTheBulkOfTheWeightsAndThenTheInputs) {
  const auto precision = [](DType input, DType weights, std::int64_t count) {
    return info_of(Graph()
                       .input("x", input, {1})
                       .initializer("scales", Tensor::zeros(float32, {4}))
                       .node("Constant", {}, {"w"}, {{"value", Tensor::zeros(weights, {count})}}))
        .precision;
  };
  EXPECT_EQ(precision(float32, float16, 100), Precision::fp16);
  EXPECT_EQ(precision(int64, bfloat16, 100), Precision::bf16);
  EXPECT_EQ(precision(float16, float32, 100), Precision::fp32);
  EXPECT_EQ(precision(float16, int64, 100), Precision::fp16);
  EXPECT_EQ(precision(float32, float16, 1), Precision::fp32);
}

TEST(Sidecar, OverridesWhatWasDetected) {
  const Path file = assorted().save("x.v2.onnx");
  write_file("x.v2.metadata.json", R"({"Precision": "INT8", "static_shapes": true, "other": 1})");
  EXPECT_EQ(Model::open(file).info().precision, Precision::int8);
  EXPECT_TRUE(Model::open(file).info().static_shapes);
  write_file("x.v2.metadata.json", R"({"precision": null})");
  EXPECT_EQ(Model::open(file).info().precision, Precision::fp32);
}

TEST(Sidecar, NamesWhatIsWrongWithIt) {
  const auto error = [](std::string_view sidecar) -> std::string {
    write_file("model.metadata.json", sidecar);
    return error_of([] { Model::open(assorted().save()); }).what();
  };
  EXPECT_THAT(error(R"({"precision": "fp8"})"),
              AllOf(HasSubstr("model.metadata.json"), HasSubstr("fp8"), HasSubstr("bf16")));
  EXPECT_THAT(error(R"({"static_shapes": "no"})"), HasSubstr("true or false"));
  EXPECT_THAT(error("[]"), HasSubstr("object"));
  EXPECT_THAT(error("{"), HasSubstr("not JSON"));
}

TEST(Refusal, SaysWhatAPathIs) {
  assorted().save("models/model.onnx");
  EXPECT_THAT(refusal(scratch() / "models/modle.onnx"),
              AllOf(HasSubstr("does not exist"), HasSubstr("'model.onnx'")));
  EXPECT_THAT(
      refusal(scratch() / "models"),
      AllOf(HasSubstr("a folder"), HasSubstr((scratch() / "models" / "model.onnx").string())));
}

TEST(Refusal, SaysThatAPathIsADeadLinkOrAPipe) {
  create_symlink("gone", scratch() / "link.onnx");
  EXPECT_THAT(refusal(scratch() / "link.onnx"), HasSubstr("a link"));
  make_pipe(scratch() / "pipe");
  EXPECT_THAT(refusal(scratch() / "pipe"), HasSubstr("a pipe"));
}

TEST(Refusal, SaysWhatAFileIs) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"},
      {"\xEF\xBB\xBF\n<!DOCTYPE html><html>", "HTML page"},
      {"PK\x03\x04 model.onnx", "unzip"},
      {"PK\x03\x04 archive/data.pkl", "PyTorch checkpoint (a zip"},
      {"\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9", "PyTorch checkpoint (a pickle"},
      {"\x80\x04\x95 sklearn", "Python pickle"},
      {"\x08\x01\0\0\0\0\0\0{\"w\":"s, "safetensors"},
      {"GGUF\x03\0\0\0"s, "GGUF"},
      {"Entry not found\x1B", "not an ONNX model; it begins 'Entry not found\\x1b'"},
      {assorted().text() + std::string(100, '\0'), "damaged"},
  };
  for (const auto& [bytes, expected] : cases) {
    EXPECT_THAT(refusal(write_file("model.onnx", bytes)), HasSubstr(expected));
  }
}

TEST(Refusal, EveryCutIsCalledTruncated) {
  const std::string onnx = assorted().text();
  // A cut after the first opset leaves a whole model.
  const std::size_t first_opset_end = onnx.rfind(
      "\x42\x0E\x0A\x0A"
      "ai.onnx.ml");
  const std::string ort = os::read_file(save_as_ort(from_text(onnx)));
  const auto cause = [](const std::string& bytes) {
    return error_of([&] { from_text(bytes); }).cause();
  };
  for (std::size_t size = 1; size < onnx.size(); ++size) {
    if (size == first_opset_end) continue;
    ASSERT_THAT(cause(onnx.substr(0, size)), HasSubstr("truncated")) << size;
  }
  // The last three bytes can be padding.
  for (std::size_t size = 8; size + 3 < ort.size(); ++size) {
    ASSERT_THAT(cause(ort.substr(0, size)), HasSubstr("truncated")) << size;
  }
}

TEST(Refusal, RandomDamageGivesAModelOrAnError) {
  std::mt19937 random(1);
  const std::string ort = os::read_file(save_as_ort(from_text(assorted().text())));
  for (const std::string& original : {assorted().text(), ort}) {
    int opened = 0;
    int refused = 0;
    for (int round = 0; round < 5000; ++round) {
      std::string bytes = original;
      for (int i = 0; i <= round % 4; ++i)
        bytes[random() % bytes.size()] = static_cast<char>(random());
      try {
        const Model model = from_text(bytes);
        // Damage to a 64-bit size in an .ort file can ask for gigabytes: allowed, but slow.
        if (!model.impl().ort_format) (void)model::complete_inputs(model, {}, {.dynamic_size = 2});
        ++opened;
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(opened, 100);
    EXPECT_GT(refused, 100);
  }
}

TEST(Refusal, NestingIsBounded) {
  Graph graph;
  Type type = tensor_type(float32);
  for (int depth = 0; depth < 200; ++depth) {
    graph = Graph().node("If", {}, {}, {{"then_branch", graph}});
    type = sequence_type(type);
  }
  EXPECT_THAT(refusal(graph.save()), HasSubstr("subgraphs nest deeper"));
  EXPECT_THAT(refusal(Graph().input("x", type).save()), HasSubstr("types nest deeper"));
}

TEST(Reading, TakesLinearTimeOnALongChainOfIndices) {
  Graph graph = Graph().input("0", int64, {1}).initializer("table", Tensor::zeros(int64, {5}));
  for (int i = 0; i < 50'000; ++i) {
    graph.node("Identity", {std::to_string(i)}, {std::to_string(i + 1)});
    graph.node("Gather", {"table", std::to_string(i + 1)}, {"row" + std::to_string(i)});
  }
  const Path file = graph.save();
  const double start = os::process_cpu_seconds();
  EXPECT_EQ(Model::open(file).impl().index_limits.at("0"), 5);
  EXPECT_LT(os::process_cpu_seconds() - start, 2);
}

TEST(ExternalData, MustBeThereAndWhole) {
  const Path file = with_data("sub/w.bin").save();
  const Model model = Model::open(file);
  EXPECT_THAT(model.info().external_data, ElementsAre("sub/w.bin"));
  EXPECT_EQ(model.impl().total_bytes, file_size(file) + 40);
  resize_file(scratch() / "sub/w.bin", 39);
  EXPECT_THAT(refusal(file), HasSubstr("needs 40 bytes, and it has 39"));
  write_file("sub/w.bin", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(refusal(file), HasSubstr("Git LFS pointer"));
  remove(scratch() / "sub/w.bin");
  EXPECT_THAT(refusal(file), HasSubstr("'sub/w.bin' is missing"));
  const Graph nested = Graph().node("If", {}, {}, {{"then_branch", with_data("inner.bin")}});
  EXPECT_THAT(refusal(nested.save()), HasSubstr("'inner.bin' is missing"));
}

TEST(ExternalData, OfBytesNeedsAFolder) {
  const Graph graph = with_data("w.bin");
  graph.save();
  EXPECT_THAT(error_of([&] { Model::from_bytes(graph.bytes()); }).remedy(), HasSubstr("folder"));
  EXPECT_THAT(Model::from_bytes(graph.bytes(), scratch()).info().external_data,
              ElementsAre("w.bin"));
}

TEST(ExternalData, MayNotLeadOutOfTheFolder) {
  for (const std::string& location : {"../w.bin"s, "./../w.bin"s, (scratch() / "w.bin").string()}) {
    EXPECT_THAT(refusal(with_data(location).save("in/model.onnx")), HasSubstr("outside"));
  }
}

TEST(ExternalData, UnderANameThatWindowsForbidsIsRefused) {
  for (const char* location : {"w\xE8.bin", "w\n.bin", "w?.bin", "NUL", "CON"}) {
    EXPECT_THAT(refusal(write_file("model.onnx", with_data(location).text())),
                HasSubstr("its external data"));
  }
}

TEST(ExternalData, MayNotLinkOutOfTheFolder) {
  with_data("../w.bin").save("in/model.onnx");
  create_symlink("../w.bin", scratch() / "in/link.bin");
  EXPECT_THAT(refusal(with_data("link.bin").save("in/model.onnx")),
              HasSubstr("link that leads outside"));
}

TEST(ExternalData, IsFoundInAHuggingFaceCache) {
  const Path snapshot = scratch() / "repo/snapshots/main/onnx";
  write_file("repo/blobs/aaa", with_data("w.bin").text());
  write_file("repo/blobs/bbb", std::string(40, '\0'));
  create_directories(snapshot);
  create_symlink("../../../blobs/aaa", snapshot / "model.onnx");
  create_symlink("../../../blobs/bbb", snapshot / "w.bin");
  const Model model = Model::open(snapshot / "model.onnx");
  EXPECT_EQ(model.impl().file, snapshot / "model.onnx");
  EXPECT_EQ(model.impl().data_folder, snapshot);
}

}  // namespace
}  // namespace ortwise::test
