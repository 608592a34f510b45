#include <array>
#include <cstring>
#include <memory>
#include <span>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <ortwise/ortwise.h>

#include "fake_ort/fake.hpp"
#include "support/base/json.hpp"
#include "support/base/log.hpp"
#include "support/base/tensors.hpp"
#include "support/graphs.hpp"
#include "support/support.hpp"

namespace ortwise::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// "ok", or the code, the message and the cause.
std::string outcome(ortwise_status* status) {
  if (status == nullptr) return "ok";
  EXPECT_STRNE(ortwise_status_cause(status), "");
  EXPECT_STRNE(ortwise_status_remedy(status), "");
  const std::string text = std::string(ortwise_status_code(status)) + ": " +
                           ortwise_status_message(status) + "; " + ortwise_status_cause(status);
  ortwise_status_free(status);
  return text;
}

Json taken(char* json) {
  const std::unique_ptr<char, void (*)(char*)> owner(json, ortwise_text_free);
  return json != nullptr ? Json::parse(json) : Json();
}

Graph relu() {
  return Graph()
      .input("x", DType::float32, {"n"})
      .node("Relu", {"x"}, {"y"})
      .output("y", DType::float32, {"n"});
}

constexpr std::array<std::int64_t, 1> two{2};
constexpr std::array values{-1.0F, 3.0F};
constexpr ortwise_tensor x{"x", ORTWISE_FLOAT32, two.data(), 1, values.data(), sizeof values};

template <class T>
std::vector<T> elements(const ortwise_tensor& tensor) {
  const std::span all(static_cast<const T*>(tensor.data), tensor.bytes / sizeof(T));
  return {all.begin(), all.end()};
}

class CAbi : public testing::Test {
 protected:
  void TearDown() override {
    ortwise_model_free(model);
    ortwise_session_free(session);
    ortwise_outputs_free(outputs);
  }

  std::string open(const Graph& graph, const char* options = nullptr) {
    ortwise_model_free(model);
    ortwise_session_free(session);
    const auto bytes = graph.bytes();
    EXPECT_EQ(outcome(ortwise_model_from_bytes(bytes.data(), bytes.size(), nullptr, &model)), "ok");
    return outcome(ortwise_session_open(model, options, &session));
  }

  std::string run(const std::vector<ortwise_tensor>& inputs) {
    ortwise_outputs_free(outputs);
    return outcome(ortwise_session_run(session, inputs.data(), inputs.size(), &outputs));
  }

  std::vector<ortwise_tensor> results() const {
    const ortwise_tensor* first = ortwise_outputs_tensors(outputs);
    return {first, first + ortwise_outputs_count(outputs)};
  }

  Json report() const {
    char* json = nullptr;
    EXPECT_EQ(outcome(ortwise_session_report(session, &json)), "ok");
    return taken(json);
  }

  ortwise_model* model = nullptr;
  ortwise_session* session = nullptr;
  ortwise_outputs* outputs = nullptr;
};

TEST_F(CAbi, ReadsTheSignatureOfAFile) {
  char* json = nullptr;
  ASSERT_EQ(outcome(ortwise_model_open(relu().save().string().c_str(), &model)), "ok");
  ASSERT_EQ(outcome(ortwise_model_info(model, &json)), "ok");
  EXPECT_EQ(taken(json)["inputs"].dump(), R"([{"name":"x","dtype":"float32","shape":["n"]}])");
}

TEST_F(CAbi, APathInLatin1IsAClearError) {
  EXPECT_THAT(outcome(ortwise_model_open("mod\xE8le.onnx", &model)),
              HasSubstr(on_windows() ? "'path' is not UTF-8" : "does not exist"));
}

TEST_F(CAbi, OutputsOutliveLaterRunsAndTheSession) {
  ASSERT_EQ(open(relu()), "ok");
  ortwise_model_free(std::exchange(model, nullptr));
  ASSERT_EQ(run({x}), "ok");
  const std::array others{7.0F, 8.0F};
  ortwise_tensor other = x;
  other.data = others.data();
  ortwise_outputs* later = nullptr;
  ASSERT_EQ(outcome(ortwise_session_run(session, &other, 1, &later)), "ok");
  ortwise_outputs_free(later);
  ortwise_session_free(std::exchange(session, nullptr));
  ASSERT_EQ(results().size(), 1);
  EXPECT_STREQ(results()[0].name, "y");
  EXPECT_THAT(std::span(results()[0].shape, results()[0].rank), ElementsAre(2));
  EXPECT_THAT(elements<float>(results()[0]), ElementsAre(0, 3));
}

TEST_F(CAbi, PassesEveryTypeOfNumber) {
  // ONNX Runtime has no kernel for complex numbers.
  for (const std::int32_t number :
       {ORTWISE_FLOAT32, ORTWISE_UINT8, ORTWISE_INT8, ORTWISE_UINT16, ORTWISE_INT16, ORTWISE_INT32,
        ORTWISE_INT64, ORTWISE_BOOL, ORTWISE_FLOAT16, ORTWISE_FLOAT64, ORTWISE_UINT32,
        ORTWISE_UINT64, ORTWISE_BFLOAT16}) {
    const auto dtype = static_cast<DType>(number);
    SCOPED_TRACE(to_string(dtype));
    ASSERT_EQ(
        open(Graph().input("x", dtype, {2}).node("Identity", {"x"}, {"y"}).output("y", dtype)),
        "ok");
    alignas(8) const std::array<char, 16> bytes{1, 0, 0, 1, 1, 1, 0, 1, 0, 1};
    const std::size_t size = 2 * element_size(dtype);
    ASSERT_EQ(run({{"x", number, two.data(), 1, bytes.data(), size}}), "ok");
    EXPECT_EQ(results()[0].dtype, number);
    EXPECT_EQ(elements<char>(results()[0]), std::vector(bytes.data(), bytes.data() + size));
  }
}

TEST_F(CAbi, PassesStrings) {
  ASSERT_EQ(open(Graph()
                     .input("x", DType::string, {2})
                     .node("Identity", {"x"}, {"y"})
                     .output("y", DType::string)),
            "ok");
  std::array<ortwise_string, 2> texts{{{"naïve, and more", 6}, {nullptr, 0}}};
  ortwise_tensor input{"x", ORTWISE_STRING, two.data(), 1, texts.data(), sizeof texts};
  ASSERT_EQ(run({input}), "ok");
  const auto strings = elements<ortwise_string>(results()[0]);
  ASSERT_EQ(strings.size(), 2);
  EXPECT_STREQ(strings[0].data, "naïve");
  EXPECT_EQ(strings[0].size, 6);
  EXPECT_STREQ(strings[1].data, "");
  texts[1].size = 1;
  EXPECT_THAT(run({input}), HasSubstr("a string's data' is NULL"));
  input.bytes -= 1;
  EXPECT_THAT(run({input}), HasSubstr("not a whole number of strings"));
}

TEST_F(CAbi, ASequenceIsItsTensorsUnderOneName) {
  const Type floats = sequence_type(tensor_type(DType::float32));
  ASSERT_EQ(open(Graph()
                     .input("x", floats)
                     .input("last", DType::float32, {})
                     .node("SequenceInsert", {"x", "last"}, {"y"})
                     .output("y", floats)),
            "ok");
  const ortwise_tensor last{"last", ORTWISE_FLOAT32, nullptr, 0, &values[1], sizeof(float)};
  ASSERT_EQ(run({x, last, x}), "ok");
  ASSERT_EQ(results().size(), 3);
  EXPECT_STREQ(results()[2].name, "y");
  EXPECT_THAT(elements<float>(results()[1]), ElementsAre(-1, 3));
  EXPECT_THAT(elements<float>(results()[2]), ElementsAre(3));
}

TEST_F(CAbi, AMapIsItsKeysAndThenItsValues) {
  const Ints keys{5, 9};
  const Type map = map_type(DType::int64, tensor_type(DType::float32));
  ASSERT_EQ(open(Graph()
                     .input("x", map)
                     .node("DictVectorizer", {"x"}, {"row"}, {{"int64_vocabulary", Ints{9, 5}}},
                           "ai.onnx.ml")
                     .node("ZipMap", {"row"}, {"y"}, {{"classlabels_int64s", keys}}, "ai.onnx.ml")
                     .output("y", sequence_type(map))),
            "ok");
  ASSERT_EQ(run({{"x", ORTWISE_INT64, two.data(), 1, keys.data(), 16}, x}), "ok");
  ASSERT_EQ(results().size(), 2);
  EXPECT_EQ(elements<std::int64_t>(results()[0]), keys);
  EXPECT_THAT(elements<float>(results()[1]), ElementsAre(3, -1));
  EXPECT_THAT(run({x}), HasSubstr("it takes 2 tensors, and 1 came"));
}

TEST_F(CAbi, ReadsInputsInPlaceOnTheProviderThatTheOptionsName) {
  const FakeRuntime fake(R"({"providers": ["CUDAExecutionProvider"]})");
  const Json options{{"runtime", fake.path().string()},
                     {"providers", "cuda"},
                     {"provider_options", {{{"kind", "cuda"}, {"device_id", 1}}}},
                     {"session", {{"intra_op_threads", 1}}}};
  ASSERT_EQ(open(relu(), options.dump().c_str()), "ok");
  ASSERT_EQ(run({x}), "ok");
  EXPECT_EQ(report()["provider"], "cuda");
  EXPECT_EQ(report()["options"]["device_id"], "1");
  EXPECT_EQ(report()["threads"], 1);
  EXPECT_EQ(fake.calls("Run").back()["input_address"],
            reinterpret_cast<std::uintptr_t>(values.data()));
}

TEST_F(CAbi, RefusesBadOptions) {
  for (const auto& [options, complaint] : std::map<std::string, std::string>{
           {"", "it is empty"},
           {"{", "not JSON"},
           {"[]", "should be a JSON object"},
           {R"({"version": 2})", "version 2"},
           {R"({"verfy": false})", "'verfy' is not a known key"},
           {R"({"verify": "no"})", "true or false"},
           {R"({"tolerance": -1})", "a number from 0"},
           {R"({"run_limit_seconds": 1e300})", "a number from 0.001"},
           {R"({"shapes": {"x": [-1]}})", "sizes by input"},
           {R"({"runtime": 3})", "should be text"},
           {R"({"config": "absent.json"})", "absent.json"},
           {R"({"providers": ["cdua"]})", "unknown-provider"},
           {R"({"requirement": "tpu:64"})", "requirement-unmet"}}) {
    EXPECT_THAT(open(relu(), options.c_str()), HasSubstr(complaint));
    EXPECT_EQ(session, nullptr);
  }
}

TEST_F(CAbi, RefusesBadTensorsAndThenRunsOn) {
  ASSERT_EQ(open(relu()), "ok");
  const auto with = [&](auto ortwise_tensor::* field, auto value) {
    ortwise_tensor input = x;
    input.*field = value;
    return run({input});
  };
  const std::int64_t negative = -2;
  EXPECT_THAT(with(&ortwise_tensor::name, nullptr), StartsWith("usage"));
  EXPECT_THAT(with(&ortwise_tensor::shape, nullptr), StartsWith("usage: input 'x': 'shape'"));
  EXPECT_THAT(with(&ortwise_tensor::data, nullptr), StartsWith("usage: input 'x': 'data'"));
  EXPECT_THAT(with(&ortwise_tensor::name, "z"), HasSubstr("there is no input 'z'"));
  EXPECT_THAT(with(&ortwise_tensor::dtype, -1), HasSubstr("-1 is not an element type"));
  EXPECT_THAT(with(&ortwise_tensor::dtype, ORTWISE_INT32), HasSubstr("wrong type"));
  EXPECT_THAT(with(&ortwise_tensor::bytes, 4U), HasSubstr("do not fill"));
  EXPECT_THAT(with(&ortwise_tensor::shape, &negative), HasSubstr("negative"));
  EXPECT_EQ(outputs, nullptr);
  EXPECT_EQ(run({x}), "ok");
}

TEST_F(CAbi, RefusesNullArguments) {
  ASSERT_EQ(open(relu()), "ok");
  ortwise_model* new_model = model;
  ortwise_session* new_session = session;
  char* json = nullptr;
  for (ortwise_status* status : {
           ortwise_model_open(nullptr, &new_model),
           ortwise_model_open("a.onnx", nullptr),
           ortwise_model_from_bytes(nullptr, 1, nullptr, &new_model),
           ortwise_model_from_bytes("a", 1, nullptr, nullptr),
           ortwise_model_info(nullptr, &json),
           ortwise_model_info(model, nullptr),
           ortwise_session_open(nullptr, nullptr, &new_session),
           ortwise_session_open(model, nullptr, nullptr),
           ortwise_session_run(nullptr, &x, 1, &outputs),
           ortwise_session_run(session, nullptr, 1, &outputs),
           ortwise_session_run(session, &x, 1, nullptr),
           ortwise_session_report(nullptr, &json),
           ortwise_session_report(session, nullptr),
           ortwise_tune(nullptr, nullptr, nullptr, nullptr, 0, &json),
           ortwise_tune(model, nullptr, nullptr, nullptr, 1, &json),
           ortwise_tune(model, nullptr, nullptr, nullptr, 0, nullptr),
           ortwise_devices(nullptr, nullptr),
       }) {
    EXPECT_THAT(outcome(status), testing::AllOf(StartsWith("usage"), HasSubstr("is NULL")));
  }
  EXPECT_EQ(new_model, nullptr);
  EXPECT_EQ(new_session, nullptr);
  EXPECT_EQ(ortwise_outputs_count(nullptr), 0);
  EXPECT_EQ(ortwise_outputs_tensors(nullptr), nullptr);
  EXPECT_STREQ(ortwise_status_code(nullptr), "");
  EXPECT_STREQ(ortwise_status_message(nullptr), "");
}

TEST_F(CAbi, NoExceptionEscapes) {
  EXPECT_THAT(outcome(ortwise_model_from_bytes("junk", 4, nullptr, &model)),
              StartsWith("bad-model"));
  // The size makes std::vector throw before it reads anything.
  EXPECT_THAT(outcome(ortwise_model_from_bytes("junk", SIZE_MAX, nullptr, &model)),
              StartsWith("run-failed"));
}

TEST_F(CAbi, TunesOnSamplesAndLaterSessionsUseThePlan) {
  ASSERT_EQ(open(relu()), "ok");
  const ortwise_sample sample{&x, 1};
  char* json = nullptr;
  const auto tune = [&](const char* how) {
    return outcome(ortwise_tune(model, nullptr, how, &sample, 1, &json));
  };
  EXPECT_THAT(tune(R"({"objective": "speed"})"), HasSubstr("latency, throughput"));
  EXPECT_THAT(tune(R"({"callers": 0})"), HasSubstr("a whole number from 1"));
  EXPECT_THAT(tune(R"({"variants": "a.onnx"})"), HasSubstr("a list"));
  ASSERT_EQ(tune(R"({"budget_seconds": 1})"), "ok");
  const Json result = taken(json);
  EXPECT_EQ(result["best"]["provider"], "cpu");
  EXPECT_THAT(result.dump(), HasSubstr(R"("basis":"real")"));
  ASSERT_EQ(open(relu()), "ok");
  EXPECT_EQ(report()["source"], "plan");
}

TEST_F(CAbi, ListsDevicesAndProviders) {
  char* json = nullptr;
  ASSERT_EQ(outcome(ortwise_devices(nullptr, &json)), "ok");
  const Json host = taken(json);
  EXPECT_TRUE(host["devices"].is_array());
  EXPECT_THAT(host["available_providers"].dump(), HasSubstr("CPUExecutionProvider"));
  EXPECT_THAT(outcome(ortwise_devices(R"({"runtime": "absent"})", &json)),
              StartsWith("no-runtime"));
}

TEST_F(CAbi, LogsToTheCallbackUntilItIsTakenAway) {
  std::vector<std::string> lines;
  const auto collect = [](void* user, std::int32_t level, const char* message) {
    static_cast<decltype(lines)*>(user)->push_back(std::to_string(level) + message);
  };
  ASSERT_EQ(outcome(ortwise_set_log_callback(collect, &lines)), "ok");
  ASSERT_EQ(outcome(ortwise_set_log_level(ORTWISE_LOG_INFO)), "ok");
  log(LogLevel::debug, "hidden");
  log(LogLevel::info, std::string_view("shown, but not this", 5));
  EXPECT_THAT(outcome(ortwise_set_log_level(5)), StartsWith("usage"));
  ASSERT_EQ(outcome(ortwise_set_log_callback(nullptr, nullptr)), "ok");
  log(LogLevel::info, "to stderr");
  ASSERT_EQ(outcome(ortwise_set_log_level(ORTWISE_LOG_WARNING)), "ok");
  EXPECT_THAT(lines, ElementsAre("1shown"));
}

}  // namespace
}  // namespace ortwise::test
