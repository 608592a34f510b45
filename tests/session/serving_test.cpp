#include <algorithm>
#include <numeric>
#include <thread>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <ortwise/ortwise.hpp>

#include "fake_ort/fake.hpp"
#include "support/graphs.hpp"
#include "support/os/system.hpp"

namespace ortwise::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Path negation(const Dim& size = "n") {
  return Graph()
      .input("x", DType::float32, {size})
      .node("Neg", {"x"}, {"y"})
      .output("y", DType::float32, {size})
      .save();
}

// Counts up from `first`.
Inputs filled(std::int64_t size, float first) {
  std::vector<float> values(static_cast<std::size_t>(size));
  std::iota(values.begin(), values.end(), first);
  return {{"x", Tensor::from(std::move(values), {size})}};
}

void expect_right(const Session& session, std::int64_t size, float first = 3,
                  const RunOptions& options = {}) {
  const Outputs outputs = session.run(filled(size, first), options);
  ASSERT_EQ(outputs[0].size(), size);
  for (const float y : outputs[0].data<float>()) ASSERT_EQ(y, -first++);
}

void on_four_threads(const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) threads.emplace_back(work, i);
}

// A call waits only so long for a move, and a slow machine takes longer.
std::vector<std::string> history(const Session& session) {
  EXPECT_TRUE(
      comes_true([&] { return session.report().attempts.back().outcome == Outcome::used; }));
  std::vector<std::string> steps;
  for (const Attempt& attempt : session.report().attempts) {
    steps.push_back(fmt::format("{} {}", attempt.provider, to_string(attempt.outcome)));
  }
  return steps;
}

// oneDNN stands for an accelerator in full precision with no safer form, and XNNPACK for the next.
class Serving : public testing::Test {
 protected:
  Serving() {
    script("Dnnl", "");
    os::set_variable("ORTWISE_RUNTIME_PATH", fake.folder());
  }

  void script(std::string_view provider, std::string_view rules) const {
    fake.rescript(fmt::format(
        R"({{"providers": ["DnnlExecutionProvider", "XnnpackExecutionProvider",
              "CUDAExecutionProvider", "DmlExecutionProvider", "WebGpuExecutionProvider"],
            "behaviour": {{"{}ExecutionProvider": [{}]}}}})",
        provider, rules));
  }

  // How many runs the accelerators and the CPU make during `action`.
  std::pair<int, int> runs_in(const std::function<void()>& action) const {
    const auto accelerated = fake.calls("Run").size();
    const auto on_cpu = fake.cpu_runs().size();
    action();
    return {fake.calls("Run").size() - accelerated, fake.cpu_runs().size() - on_cpu};
  }

  // The most other runs that any one run has met.
  int overlap(const char* field) const {
    int most = 0;
    for (const Json& call : fake.calls()) most = std::max(most, call.value(field, 0));
    return most;
  }

  FakeRuntime fake;
  CapturedLog log;
  Options with_cpu{.fallback = {"onednn", "cpu"}};
};

TEST_F(Serving, TheFirstRealCallIsComparedAndTheVerdictKept) {
  const Session session = Session::open(negation(), with_cpu);
  EXPECT_EQ(session.report().verification.basis, Verification::Basis::generated);
  // The CPU runs it twice: optimised, and as written.
  EXPECT_EQ(runs_in([&] { expect_right(session, 5); }), std::pair(1, 2));
  EXPECT_EQ(session.report().verification.basis, Verification::Basis::real);
  EXPECT_EQ(runs_in([&] { expect_right(session, 6); }), std::pair(1, 0));
  EXPECT_EQ(runs_in([&] { expect_right(Session::open(negation(), with_cpu), 7); }),
            std::pair(1, 0));
}

TEST_F(Serving, EachClassOfSizeIsCheckedOnceAndCounted) {
  const Session session = Session::open(negation(), with_cpu);
  for (std::int64_t size = 1; size <= 16; ++size) expect_right(session, size);
  // 1, 2, and up to 4, 8 and 16.
  EXPECT_EQ(session.report().verification.calls, 5);
  EXPECT_EQ(session.report().verification.kinds, 5);
  script("Dnnl", R"({"fault": "wrong", "if_elements": 17})");
  const Session later = Session::open(negation(), with_cpu);
  EXPECT_EQ(runs_in([&] { expect_right(later, 12); }), std::pair(1, 0));
  expect_right(later, 17);
  EXPECT_THAT(history(later), ElementsAre("onednn wrong-answer", "cpu used"));
}

TEST_F(Serving, SamplingFindsARareFaultWarnsAndStoresIt) {
  script("Dnnl", R"({"fault": "wrong", "if_first_value": 7})");
  const Session session = Session::open(negation(), with_cpu);
  expect_right(session, 5);
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (session.report().provider != "cpu" && std::chrono::steady_clock::now() < give_up) {
    session.run(filled(5, 7));
  }
  expect_right(session, 5, 7);
  EXPECT_THAT(history(session), ElementsAre("onednn wrong-answer", "cpu used"));
  EXPECT_THAT(log.lines, ElementsAre(HasSubstr("has moved from onednn to cpu")));
  EXPECT_EQ(history(Session::open(negation(), with_cpu)), history(session));
}

TEST_F(Serving, ASlowCheckEndsInTheBackground) {
  const Session session = Session::open(negation(), with_cpu);
  fake.rescript(R"({"providers": ["DnnlExecutionProvider"], "behaviour": {
      "DnnlExecutionProvider": [{"fault": "wrong"}],
      "CPUExecutionProvider": [{"fault": "slow", "ms": 1500}]}})");
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  session.run(filled(5, 3), {.deadline = deadline});
  EXPECT_EQ(session.report().provider, "onednn");
  for (int i = 0; i < 300 && session.report().provider != "cpu"; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  EXPECT_THAT(history(session), ElementsAre("onednn wrong-answer", "cpu used"));
}

TEST_F(Serving, WhatGoesWrongOnlyAtTheSmallestSizesIsGuarded) {
  script("Dnnl", R"({"fault": "crash-on-run", "if_elements": 1})");
  const Session session = Session::open(negation(), with_cpu);
  EXPECT_EQ(runs_in([&] { expect_right(session, 1); }).first, 0);
  EXPECT_EQ(runs_in([&] { expect_right(session, 2); }).first, 1);
  EXPECT_EQ(session.report().verification.guarded, 1);
  EXPECT_THAT(history(session), ElementsAre("onednn used"));
}

TEST_F(Serving, ACounterIsCheckedOncePerDoublingAndAnIndexUpToItsTablesEnd) {
  const Path lookup = Graph()
                          .input("step", DType::int64, {1})
                          .initializer("one", Tensor::from<std::int64_t>({1}, {1}))
                          .initializer("table", filled(700, 0)[0].value.tensor())
                          .node("Add", {"step", "one"}, {"row"})
                          .node("Gather", {"table", "row"}, {"y"})
                          .output("y", DType::float32)
                          .save();
  const Session session = Session::open(lookup, with_cpu);
  const auto at = [&](std::int64_t step) {
    return session.run({{"step", Tensor::from(std::vector{step}, {1})}})[0].data<float>()[0];
  };
  for (std::int64_t step = 0; step < 699; ++step) ASSERT_EQ(at(step), step + 1);
  EXPECT_LT(session.report().verification.calls, 20);
  // The provider never sees what the CPU refuses.
  const auto refused = [&] { EXPECT_EQ(error_of([&] { at(699); }).code(), ErrorCode::bad_input); };
  EXPECT_EQ(runs_in(refused).first, 0);
}

TEST_F(Serving, EightCallsAreComparedUnderReducedPrecision) {
  const Session session = Session::open(negation(), {.providers = {"cuda"}});
  const auto ten_calls = [&] {
    for (int i = 0; i < 10; ++i) expect_right(session, 5);
  };
  EXPECT_EQ(runs_in(ten_calls), std::pair(10, 8 + 1));
}

TEST_F(Serving, MadeUpAndEmptyCallsDoNotEndTheProbation) {
  const Session session = Session::open(negation(), with_cpu);
  const auto warm_up = [&] {
    for (int i = 0; i < 5; ++i) expect_right(session, 5, 3, {.synthetic = true});
  };
  EXPECT_EQ(runs_in(warm_up), std::pair(5, 2));
  expect_right(session, 0);
  EXPECT_EQ(session.report().verification.basis, Verification::Basis::generated);
  session.run({{"x", Tensor::zeros(DType::float32, {5})}});
  EXPECT_EQ(session.report().verification.basis, Verification::Basis::generated);
  EXPECT_EQ(runs_in([&] { expect_right(session, 5); }), std::pair(1, 2));
}

TEST_F(Serving, AWrongFirstAnswerNeverReachesTheCallerAndIsRemembered) {
  script("Dnnl", R"({"fault": "wrong", "if_first_value": 3})");
  const Options options{.fallback = {"onednn", "xnnpack", "cpu"}};
  const Path file = negation();
  const Session session = Session::open(file, options);
  const Session concurrent = Session::open(file, options);
  EXPECT_EQ(active_provider(), "oneDNN");
  expect_right(session, 5);
  EXPECT_THAT(history(session), ElementsAre("onednn wrong-answer", "xnnpack used"));
  EXPECT_THAT(log.lines, ElementsAre(HasSubstr("has moved from onednn to xnnpack")));
  EXPECT_EQ(active_provider(), "oneDNN");

  expect_right(concurrent, 5, 4);
  EXPECT_EQ(history(Session::open(file, options)), history(session));
}

TEST_F(Serving, TheFirstCallIsComparedThoughTheFileHasGone) {
  script("Dnnl", R"({"fault": "wrong", "if_first_value": 3})");
  const Path file = negation();
  const Session session = Session::open(file, with_cpu);
  remove(file);
  expect_right(session, 5);
  expect_right(session, 5);
  EXPECT_THAT(history(session), ElementsAre("onednn wrong-answer", "cpu used"));
  EXPECT_EQ(history(Session::open(negation(), with_cpu)), history(session));
}

TEST_F(Serving, AWrongAnswerMovesToTheSaferFormFirst) {
  script("CUDA", R"({"fault": "wrong", "if_first_value": 3, "unless_option": {"use_tf32": "0"}})");
  const Session session = Session::open(negation(), {.providers = {"cuda", "cpu"}});
  expect_right(session, 5);
  expect_right(session, 5);
  EXPECT_THAT(history(session), ElementsAre("cuda wrong-answer", "cuda used"));
  EXPECT_EQ(session.report().options.at("use_tf32"), "0");
}

TEST_F(Serving, AFailedShapeMovesToTheCpuAndThreeMoveTheSession) {
  expect_right(Session::open(negation(), with_cpu), 1);
  const Session session = Session::open(negation(), with_cpu);
  expect_right(session, 9);
  script("Dnnl", R"({"fault": "run-fails", "message": "the device is gone"})");
  EXPECT_EQ(runs_in([&] { expect_right(session, 1); }), std::pair(1, 1));
  EXPECT_EQ(runs_in([&] { expect_right(session, 1); }), std::pair(0, 1));
  expect_right(session, 2);
  EXPECT_EQ(active_provider(), "oneDNN");
  EXPECT_THAT(session.report().notes, ElementsAre(HasSubstr("x[1]"), HasSubstr("device is gone")));

  expect_right(session, 3);
  EXPECT_THAT(history(session), ElementsAre("onednn failed", "cpu used"));
  EXPECT_EQ(session.report().verification.status, Verification::Status::reference);
  EXPECT_EQ(active_provider(), "CPU");
  EXPECT_EQ(runs_in([&] { expect_right(session, 9); }), std::pair(0, 1));
  // A device can come back, so the loss is not stored.
  EXPECT_EQ(Session::open(negation(), with_cpu).report().provider, "onednn");
}

TEST_F(Serving, OneFailureMovesAModelThatHasOnlyOneShape) {
  const Session session = Session::open(negation(4), {.providers = {"onednn", "cpu"}});
  script("Dnnl", R"({"fault": "run-fails"})");
  Binding binding = session.bind();
  binding.input("x").mutable_data<float>()[0] = 3;
  EXPECT_EQ(binding.run()[0].data<float>()[0], -3);
  EXPECT_THAT(history(session), ElementsAre("onednn failed", "cpu used"));
  EXPECT_EQ(binding.run()[0].data<float>()[0], -3);
}

TEST_F(Serving, AFailureIsStillToldWhenTheCpuCannotTakeOver) {
  const Path file = negation();
  expect_right(Session::open(file, with_cpu), 9);
  const Session session = Session::open(file, with_cpu);
  resize_file(file, 0);
  script("Dnnl", R"({"fault": "run-fails", "message": "the device is gone"})");
  const Error error = error_of([&] { session.run(filled(5, 3)); });
  EXPECT_THAT(error.cause(), testing::AllOf(HasSubstr("device is gone"), HasSubstr("in place")));
}

TEST_F(Serving, InputThatTheCpuRefusesTooDemotesNothing) {
  const Path lookup = Graph()
                          .input("ids", DType::int64, {"n"})
                          .initializer("table", Tensor::from<float>({1, 2, 3}, {3}))
                          .node("Gather", {"table", "ids"}, {"y"})
                          .output("y", DType::float32)
                          .save();
  const Session session = Session::open(lookup, with_cpu);
  for (std::int64_t size = 1; size < 6; ++size) {
    const std::vector<std::int64_t> ids(static_cast<std::size_t>(size), 1000);
    EXPECT_EQ(error_of([&] { session.run({{"ids", Tensor::view(ids, {size})}}); }).code(),
              ErrorCode::bad_input);
  }
  EXPECT_EQ(error_of([&] { session.run(filled(1, 1)); }).code(), ErrorCode::bad_input);
  EXPECT_THAT(history(session), ElementsAre("onednn used"));
  EXPECT_THAT(session.report().notes, IsEmpty());
}

TEST_F(Serving, AListWithoutTheCpuThrowsAFailure) {
  script("Dnnl", R"({"fault": "run-fails", "if_elements": 5, "message": "no kernel for five"})");
  const Session session = Session::open(negation(), {.providers = {"onednn"}});
  const Error error = error_of([&] { session.run(filled(5, 3)); });
  EXPECT_EQ(error.code(), ErrorCode::run_failed);
  EXPECT_THAT(error.cause(), HasSubstr("no kernel for five"));
  expect_right(session, 6);
}

TEST_F(Serving, AListWithoutTheCpuThrowsAWrongAnswerAndEveryCallAfterIt) {
  script("Dnnl", R"({"fault": "wrong", "if_first_value": 3})");
  const Session session = Session::open(negation(), {.providers = {"onednn"}});
  EXPECT_THAT(error_of([&] { session.run(filled(5, 3)); }).message(), HasSubstr("wrong answer"));
  EXPECT_EQ(error_of([&] { session.run(filled(5, 4)); }).code(), ErrorCode::provider_failed);
  EXPECT_EQ(session.report().verification.status, Verification::Status::unverified);
}

TEST_F(Serving, NoConcurrentCallerSlipsPastTheProbation) {
  const Session session = Session::open(negation(), with_cpu);
  script("Dnnl", R"({"fault": "wrong"}, {"fault": "slow", "ms": 30})");
  on_four_threads([&](int) {
    for (int i = 0; i < 5; ++i) expect_right(session, 5);
  });
  EXPECT_THAT(history(session), ElementsAre("onednn wrong-answer", "cpu used"));
}

TEST_F(Serving, ConcurrentFailuresMoveTheSessionOnce) {
  const Session session = Session::open(negation(), {.fallback = {"onednn", "xnnpack", "cpu"}});
  expect_right(session, 5);
  script("Dnnl", R"({"fault": "run-fails"}, {"fault": "slow", "ms": 10})");
  on_four_threads([&](int thread) {
    for (int i = 1; i < 10; ++i) {
      expect_right(session, 10 * thread + i);
      EXPECT_NE(session.report().provider, "cpu");
    }
  });
  EXPECT_THAT(history(session), ElementsAre("onednn failed", "xnnpack used"));
}

TEST_F(Serving, ARandomModelIsComparedWithoutItsRandomness) {
  const Path noisy = Graph()
                         .input("x", DType::float32, {"n"})
                         .node("RandomNormalLike", {"x"}, {"noise"})
                         .node("Add", {"x", "noise"}, {"y"})
                         .output("y", DType::float32)
                         .save();
  const Session healthy = Session::open(noisy, with_cpu);
  const Session broken = Session::open(noisy, with_cpu);
  const Outputs outputs = healthy.run(filled(2, 3));
  EXPECT_NE(outputs[0].data<float>()[0], outputs[0].data<float>()[1]);
  EXPECT_EQ(healthy.report().verification.basis, Verification::Basis::real);
  script("Dnnl", R"({"fault": "wrong"})");
  broken.run(filled(2, 3));
  EXPECT_THAT(history(broken), ElementsAre("onednn wrong-answer", "cpu used"));
}

// Names the runtime itself, which gets DirectML past the check that this is Windows.
class OnRuntime : public Policy {
 public:
  OnRuntime(Provider provider, Path runtime)
      : candidate_{.providers = {std::move(provider)}, .runtime = std::move(runtime)} {}
  [[nodiscard]] Proposal propose(const ModelInfo& /*model*/, const Host& /*host*/) const override {
    return {{{candidate_, "the test wants it"}}};
  }

 private:
  Candidate candidate_;
};

TEST_F(Serving, OnlyProvidersThatNeedALockGetOne) {
  const auto hammer = [&](const Provider& provider, std::string_view ort_name) {
    const Options options{.policy = std::make_shared<OnRuntime>(provider, fake.path()),
                          .verify = false};
    const std::array sessions{Session::open(negation(), options),
                              Session::open(negation(), options)};
    EXPECT_EQ(sessions[0].report().provider, provider.name);
    remove(fake.folder() / "calls.jsonl");
    script(ort_name, R"({"fault": "slow", "ms": 20})");
    on_four_threads([&](int thread) {
      // Well past the first few, in which a graph is captured and nothing else runs.
      for (int i = 0; i < 12; ++i) expect_right(sessions[thread % 2 == 0 ? 0 : 1], 5);
    });
    script(ort_name, "");
    return std::pair(overlap("in_flight") > 0, overlap("in_flight_anywhere") > 0);
  };
  EXPECT_EQ(hammer("cuda", "CUDA"), std::pair(true, true));
  EXPECT_EQ(hammer(CudaOptions{.enable_cuda_graph = true}, "CUDA"), std::pair(false, true));
  EXPECT_EQ(hammer("directml", "Dml"), std::pair(false, true));
  EXPECT_EQ(hammer("webgpu", "WebGpu"), std::pair(false, false));
}

// The worker finds the Vulkan loader only because the application has loaded it.
void use_software_vulkan() {
  const os::Library loader(fetched("vulkan/libvulkan.so.1"));
  os::set_variable("VK_ICD_FILENAMES", fetched("vulkan/icd.json"));
  os::set_variable("XDG_RUNTIME_DIR", scratch());
}

TEST(RealWebGpu, SessionsRunWhileOthersAreCreatedAndReleased) {
  use_software_vulkan();
  const Model model = Model::open(negation());
  const Options options{.providers = {"webgpu"}, .runtime = {.path = real_runtime("webgpu")}};
  const Session shared = Session::open(model, options);
  on_four_threads([&](int thread) {
    for (int round = 0; round < 5; ++round) {
      const Session session = thread < 2 ? shared : Session::open(model, options);
      for (int i = 1; i < 20; ++i) expect_right(session, 100 + i, static_cast<float>(thread + i));
    }
  });
  EXPECT_THAT(history(shared), ElementsAre("webgpu used"));

  expect_right(shared, 0);
  EXPECT_THAT(shared.report().notes, Contains(HasSubstr("empty tensor")));
}

}  // namespace
}  // namespace ortwise::test
