// Other tests trust the fake to misbehave on cue, so that is checked here.

#include <array>
#include <csignal>
#include <future>
#include <thread>

#include <gmock/gmock.h>

#include "fake_ort/fake.hpp"
#include "machine/runtime/ort_log.hpp"
#include "machine/runtime/runtime.hpp"
#include "support/graphs.hpp"
#include "support/os/system.hpp"

namespace ortwise::test {
namespace {

using runtime::Failure;
using runtime::Owned;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string cuda_rules(const std::string& rules) {
  return R"({"providers": ["CUDAExecutionProvider"], "behaviour": {"CUDAExecutionProvider": [)" +
         rules + "]}}";
}

// A session that negates one float.
struct Client {
  explicit Client(const FakeRuntime& fake) : ort(runtime::Runtime::load(fake.path())) {
    std::ignore = ort.env();
  }

  template <class T, class... Parameters, class... Arguments>
  T* create(OrtStatus* (*function)(Parameters...), Arguments... arguments) const {
    T* object = nullptr;
    ort.check(function(arguments..., &object));
    return object;
  }

  void append_cuda(const char* key = "device_id", const char* value = "0") const {
    const Owned<OrtCUDAProviderOptionsV2> cuda(
        create<OrtCUDAProviderOptionsV2>(api.CreateCUDAProviderOptions),
        api.ReleaseCUDAProviderOptions);
    ort.check(api.UpdateCUDAProviderOptions(cuda.get(), &key, &value, 1));
    ort.check(api.SessionOptionsAppendExecutionProvider_CUDA_V2(options.get(), cuda.get()));
  }

  void append(const char* name) const {
    ort.check(api.SessionOptionsAppendExecutionProvider(options.get(), name, nullptr, nullptr, 0));
  }

  void open() {
    const Path model = Graph()
                           .input("x", DType::float32, {})
                           .node("Neg", {"x"}, {"y"})
                           .output("y", DType::float32)
                           .save();
    session.reset(create<OrtSession>(api.CreateSession, ort.env(), model.c_str(), options.get()));
  }

  [[nodiscard]] float run(float x, bool bound = false) const {
    const Owned<OrtMemoryInfo> memory(
        create<OrtMemoryInfo>(api.CreateMemoryInfo, "Cuda", OrtDeviceAllocator, 0,
                              OrtMemTypeDefault),
        api.ReleaseMemoryInfo);
    const auto wrap = [&](float& value) {
      return Owned<OrtValue>(
          create<OrtValue>(api.CreateTensorWithDataAsOrtValue, memory.get(), &value, sizeof value,
                           nullptr, 0UL, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT),
          api.ReleaseValue);
    };
    float y = 0;
    const std::array owned{wrap(x), wrap(y)};
    std::array values{owned[0].get(), owned[1].get()};
    const std::array names{"x", "y"};
    if (!bound) {
      ort.check(api.Run(session.get(), nullptr, names.data(), values.data(), 1, &names[1], 1,
                        &values[1]));
      return y;
    }
    const Owned<OrtIoBinding> binding(create<OrtIoBinding>(api.CreateIoBinding, session.get()),
                                      api.ReleaseIoBinding);
    ort.check(api.BindInput(binding.get(), names[0], values[0]));
    ort.check(api.BindOutput(binding.get(), names[1], values[1]));
    ort.check(api.RunWithBinding(session.get(), nullptr, binding.get()));
    return y;
  }

  runtime::Runtime& ort;
  const OrtApi& api = ort.api();
  Owned<OrtSessionOptions> options{create<OrtSessionOptions>(api.CreateSessionOptions),
                                   api.ReleaseSessionOptions};
  std::vector<std::string> log;
  Owned<OrtSession> session{nullptr, api.ReleaseSession};
};

TEST(FakeRuntime, ComputesAndRecords) {
  os::set_variable("ORT_DISABLE_TELEMETRY", "yes");
  const FakeRuntime fake(cuda_rules(""));
  Client client(fake);
  EXPECT_THAT(client.ort.providers(), ElementsAre("CUDAExecutionProvider", "CPUExecutionProvider"));
  client.append_cuda("use_tf32", "0");
  client.ort.check(client.api.SetIntraOpNumThreads(client.options.get(), 1));
  client.open();
  EXPECT_EQ(client.run(3), -3);

  EXPECT_EQ(fake.calls("GetApi").at(0)["version"], 24);
  EXPECT_EQ(fake.calls("CreateEnvWithCustomLogger").at(0)["ORT_DISABLE_TELEMETRY"], "yes");
  EXPECT_EQ(os::variable("ORT_DISABLE_TELEMETRY"), "yes");
  EXPECT_EQ(fake.appends().at(0)["options"].dump(), R"({"use_tf32":"0"})");
  EXPECT_EQ(fake.calls("CreateSession").at(0)["threads"], 1);
  EXPECT_EQ(fake.calls("Run").at(0)["provider"], "CUDAExecutionProvider");
}

TEST(FakeRuntime, ClaimsNodesForTheFirstProviderThatTakesAny) {
  const FakeRuntime fake(R"({"providers": ["CUDAExecutionProvider", "QNNExecutionProvider"],
                             "behaviour": {"CUDAExecutionProvider": [{"fault": "no-nodes"}]}})");
  Client client(fake);
  const OrtApi& api = client.api;
  OrtSessionOptions* options = client.options.get();
  client.append_cuda();
  client.append("QNN");
  const auto keep = [](void* log, OrtLoggingLevel, const char*, const char*, const char*,
                       const char* line) {
    static_cast<std::vector<std::string>*>(log)->emplace_back(line);
  };
  client.ort.check(api.SetUserLoggingFunction(options, keep, &client.log));
  client.ort.check(api.SetSessionLogSeverityLevel(options, 0));
  client.ort.check(
      api.AddSessionConfigEntry(options, "session.record_ep_graph_assignment_info", "1"));
  client.open();
  EXPECT_THAT(client.log, Contains(HasSubstr("All nodes placed on [QNNExecutionProvider]")));

  const OrtEpAssignedSubgraph* const* subgraphs = nullptr;
  std::size_t count = 0;
  client.ort.check(api.Session_GetEpGraphAssignmentInfo(client.session.get(), &subgraphs, &count));
  ASSERT_EQ(count, 1U);
  EXPECT_STREQ(client.create<const char>(api.EpAssignedSubgraph_GetEpName, subgraphs[0]),
               "QNNExecutionProvider");
}

TEST(FakeRuntime, FollowsItsRulesAsTheyChange) {
  const FakeRuntime fake(cuda_rules(R"({"fault": "append-fails", "message": "no", "log": "why",
                                        "unless_option": {"device_id": 0}})"));
  Client client(fake);
  Client plain(fake);
  const runtime::ErrorCapture capture;
  EXPECT_THAT([&] { client.append_cuda("device_id", "1"); }, ThrowsMessage<Failure>("no"));
  EXPECT_THAT(capture.errors, ElementsAre("why"));
  client.append_cuda();

  fake.rescript(cuda_rules(R"({"fault": "create-fails", "if_option": {"device_id": "0"}})"));
  EXPECT_THROW(client.open(), Failure);
  plain.open();

  fake.rescript(cuda_rules(R"({"fault": "wrong", "if_first_value": 0.5},
                              {"fault": "run-fails", "if_elements": 2},
                              {"fault": "run-fails", "if_first_value": 7, "message": "full"})"));
  client.open();
  EXPECT_EQ(client.run(3), -3);
  EXPECT_EQ(client.run(0.5), -1);
  EXPECT_EQ(client.run(0.5, /*bound=*/true), -1);
  EXPECT_THAT([&] { return client.run(7); }, ThrowsMessage<Failure>("full"));
  EXPECT_EQ(plain.run(0.5), -0.5);
  EXPECT_EQ(fake.cpu_runs().size(), 1U);
}

TEST(FakeRuntime, CountsRunsThatOverlap) {
  const FakeRuntime fake(cuda_rules(R"({"fault": "slow", "ms": 500, "if_first_value": 1})"));
  Client client(fake);
  client.append_cuda();
  client.open();
  auto slow = std::async(std::launch::async, [&] { return client.run(1); });
  while (fake.calls("Run").empty()) std::this_thread::yield();
  EXPECT_EQ(client.run(2), -2);
  EXPECT_EQ(slow.get(), -1);
  EXPECT_EQ(fake.calls("Run").at(0)["in_flight"], 0);
  EXPECT_EQ(fake.calls("Run").at(1)["in_flight"], 1);
}

TEST(FakeRuntime, HasOnlyWhatItsVersionAndBuildHave) {
  const FakeRuntime fake(R"({"version": "1.20.1", "providers": ["CoreMLExecutionProvider"]})");
  const Client client(fake);
  EXPECT_THAT([&] { client.append("CoreML"); }, ThrowsMessage<Failure>(HasSubstr("unknown")));
  EXPECT_THAT([&] { client.append("QNN"); }, ThrowsMessage<Failure>(HasSubstr("not enabled")));
  EXPECT_THROW(client.append_cuda(), Failure);
  const auto coreml = reinterpret_cast<OrtStatus* (*)(OrtSessionOptions*, std::uint32_t)>(
      client.ort.symbol("OrtSessionOptionsAppendExecutionProvider_CoreML"));
  client.ort.check(coreml(client.options.get(), 16));
  EXPECT_EQ(fake.appends().back()["options"]["flags"], "16");
  EXPECT_DEATH(client.api.GetCompileApi(), "release 1.20.1 does not have");
}

TEST(FakeRuntime, CrashesWithALastLine) {
  const FakeRuntime fake(cuda_rules(R"({"fault": "crash-on-create", "message": "bad driver"})"));
  Client client(fake);
  client.append_cuda();
#ifdef _WIN32
  EXPECT_DEATH(client.open(), "bad driver");
#else
  EXPECT_EXIT(client.open(), testing::KilledBySignal(SIGSEGV), "bad driver");
#endif
}

}  // namespace
}  // namespace ortwise::test
