// What goes on beside the calls: who waits for it, and what ends it.

#include <fcntl.h>
#include <unistd.h>

#include <future>
#include <thread>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <ortwise/ortwise.hpp>

#include "fake_ort/fake.hpp"
#include "forking.hpp"
#include "scaling.hpp"
#include "support/os/system.hpp"

namespace ortwise::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::HasSubstr;
using Clock = std::chrono::steady_clock;

std::size_t threads() { return os::list_folder("/proc/self/task").size(); }

class Supervising : public testing::Test {
 protected:
  Supervising() {
    script();
    os::set_variable("ORTWISE_RUNTIME_PATH", fake.folder());
  }

  void script(std::string_view onednn = "", std::string_view xnnpack = "",
              std::string_view cpu = "") const {
    fake.rescript(
        fmt::format(R"({{"providers": ["DnnlExecutionProvider", "XnnpackExecutionProvider"],
        "behaviour": {{"DnnlExecutionProvider": [{}], "XnnpackExecutionProvider": [{}],
                       "CPUExecutionProvider": [{}]}}}})",
                    onednn, xnnpack, cpu));
  }

  // How often XNNPACK has begun to load a model: twice in a trial, and then once to serve.
  [[nodiscard]] std::ptrdiff_t loads_on_xnnpack() const {
    return std::ranges::count_if(fake.appends(), [](const Json& call) {
      return call["provider"] == "XnnpackExecutionProvider";
    });
  }

  // A session that has left oneDNN, and whose supervisor is at work on XNNPACK.
  Session moving(std::string_view xnnpack, std::ptrdiff_t loads = 1) {
    const Session session = Session::open(scaling(2).save(), options);
    script(R"({"fault": "wrong"})", xnnpack);
    const std::stop_source impatient;
    auto finder = std::async(std::launch::async, [&] {
      return factor_of(session, 1, 1, {.stop = impatient.get_token()});
    });
    EXPECT_TRUE(comes_true([&] { return loads_on_xnnpack() >= loads; }));
    impatient.request_stop();
    EXPECT_EQ(finder.get(), 2);
    return session;
  }

  static constexpr const char* hangs = R"({"fault": "hang-on-create"})";
  FakeRuntime fake;
  CapturedLog log;
  Options options{.fallback = {"onednn", "xnnpack", "cpu"}, .session = {.intra_op_threads = 1}};
};

TEST_F(Supervising, CallsGoOnThroughATrialAndClosingEndsIt) {
  {
    const Session session = moving(hangs);
    for (int rows = 1; rows < 5; ++rows) EXPECT_EQ(factor_of(session, 1, rows), 2);
    EXPECT_EQ(session.report().provider, "onednn");
  }
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_F(Supervising, WithoutTheCpuACallWaitsButNotPastItsDeadline) {
  options.fallback.pop_back();
  const Session session = Session::open(scaling(2).save(), options);
  script(R"({"fault": "wrong"})", hangs);
  EXPECT_THAT(error_of([&] { factor_of(session); }).message(), HasSubstr("wrong answer"));
  EXPECT_EQ(error_of([&] { factor_of(session, 1, 1, {.deadline = Clock::now() + 50ms}); }).code(),
            ErrorCode::deadline_exceeded);
}

TEST_F(Supervising, ComparisonsDoNotQueue) {
  // In a child, which can end with a thread that hangs.
  in_child([&] {
    static const auto* const kept = new Session(Session::open(scaling(2).save(), options));
    const Session& session = *kept;
    script("", "", R"({"fault": "hang-on-run", "if_first_value": 7})");
    std::thread([] { factor_of(*kept, 7); }).detach();
    EXPECT_TRUE(comes_true([&] { return fake.cpu_runs().back()["pid"] == ::getpid(); }));
    EXPECT_EQ(factor_of(session), 2);
  });
}

TEST_F(Supervising, AForkedChildDropsTheWorkAndTheParentKeepsIt) {
  const Session session = moving(hangs);
  script(R"({"fault": "wrong"})");
  in_child(
      [&] {
        EXPECT_EQ(factor_of(session), 2);
        EXPECT_EQ(session.report().provider, "cpu");
      },
      std::exit);
  EXPECT_EQ(factor_of(session), 2);
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), 0) << "its worker should still be at work";
}

TEST_F(Supervising, AForkWaitsForALoad) {
  const Session session = moving(R"({"fault": "slow-on-create", "ms": 500})", 3);
  in_child([&] { EXPECT_EQ(factor_of(session), 2); });
  EXPECT_TRUE(comes_true([&] { return session.report().provider == "xnnpack"; }));
}

TEST_F(Supervising, TheProcessMayExitDuringATrial) {
  in_child(
      [&] {
        static const auto* const kept = new Session(moving(hangs));
        EXPECT_EQ(factor_of(*kept), 2);
      },
      std::exit);
}

TEST_F(Supervising, AnExitWaitsForALoadBeforeLibrariesAreTornDown) {
  static std::size_t threads_at_rest = 0;
  in_child(
      [&] {
        static const auto* const kept =
            new Session(moving(R"({"fault": "slow-on-create", "ms": 500})", 3));
        EXPECT_EQ(factor_of(*kept), 2);
        threads_at_rest = threads() - 1;
        // As the destructors of a library that the load has brought in would run.
        static_cast<void>(std::atexit([] {
          std::this_thread::sleep_for(50ms);
          if (threads() > threads_at_rest) ::_exit(3);
        }));
      },
      std::exit);
}

TEST_F(Supervising, ThereIsNoThreadWithoutWorkAndOneForAllDeadlines) {
  Session::open(scaling(3).save("other.onnx"), {.providers = {"cpu"}});
  const std::size_t at_rest = threads();
  const Session session = Session::open(scaling(2).save(), options);
  EXPECT_EQ(factor_of(session), 2);
  EXPECT_TRUE(comes_true([&] { return threads() <= at_rest; }));

  script(R"({"fault": "slow", "ms": 500})");
  const std::size_t runs = fake.calls("Run").size();
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] { factor_of(session, 1, 1, {.deadline = Clock::now() + 1h}); });
  }
  EXPECT_TRUE(comes_true([&] { return fake.calls("Run").size() == runs + callers.size(); }));
  EXPECT_LE(threads(), at_rest + callers.size() + 1);
  callers.clear();
  EXPECT_TRUE(comes_true([&] { return threads() <= at_rest; }));
}

TEST_F(Supervising, EmptyScenesAreComparedEverMoreRarelyAndTheFirstFindAlways) {
  const Path detector = Graph()
                            .input("x", DType::float32, {"n"})
                            .initializer("zero", Tensor::from<float>({0}, {}))
                            .node("Greater", {"x", "zero"}, {"found"})
                            .node("Compress", {"x", "found"}, {"y"})
                            .output("y", DType::float32)
                            .save();
  const Session session = Session::open(detector, options);
  const auto detect = [&](float value) {
    return session.run({{"x", Tensor::from(std::vector{value}, {1})}});
  };
  const Path verdicts = scratch() / "cache/verdicts";
  const auto written = last_write_time(verdicts);
  const std::size_t before = fake.cpu_runs().size();
  for (int i = 0; i < 200; ++i) EXPECT_EQ(detect(-1)[0].size(), 0);
  // The first four, and the 8th, 16th, 32nd, 64th and 128th. The CPU's own check takes four
  // more, and sampling may take a few.
  EXPECT_THAT(fake.cpu_runs().size() - before, testing::AllOf(testing::Ge(13), testing::Lt(25)));
  EXPECT_EQ(last_write_time(verdicts), written);

  script(R"({"fault": "wrong"})");
  EXPECT_EQ(detect(3)[0].data<float>()[0], 3);
  EXPECT_EQ(session.report().attempts.front().outcome, Outcome::wrong_answer);
}

TEST_F(Supervising, AnswersOfNaNAreAlwaysCompared) {
  const Session session = Session::open(scaling(2).save(), options);
  for (int i = 0; i < 5; ++i) factor_of(session, std::numeric_limits<float>::quiet_NaN());
  script(R"({"fault": "wrong", "factor": 0})");
  const std::vector x(scaling_width, std::numeric_limits<float>::infinity());
  EXPECT_EQ(session.run({{"x", Tensor::view(x, {1, scaling_width})}})[0].data<float>()[0], x[0]);
}

TEST_F(Supervising, TheCpuStaysWhileAShapeIsRoutedToIt) {
  const Path file = scaling(2).save();
  const Session session = Session::open(file, options);
  script(R"({"fault": "run-fails", "if_first_value": 7})");
  EXPECT_EQ(factor_of(session, 1, 2), 2);
  EXPECT_EQ(factor_of(session, 7), 2);
  resize_file(file, 0);
  std::this_thread::sleep_for(2500ms);
  EXPECT_EQ(factor_of(session, 7), 2);
}

TEST_F(Supervising, AComparisonThatRanOutOfMemoryIsTriedAgain) {
  const Session session = Session::open(scaling(2).save(), options);
  script("", "", R"({"fault": "run-fails", "message": "Failed to allocate memory"})");
  EXPECT_EQ(factor_of(session), 2);
  EXPECT_THAT(session.report().notes, Contains(HasSubstr("Failed to allocate")));
  script(R"({"fault": "wrong"})");
  EXPECT_EQ(factor_of(session), 2);
  EXPECT_EQ(session.report().provider, "xnnpack");
}

TEST_F(Supervising, ADaemonMayCloseEveryDescriptor) {
  in_child([&] {
    const Path file = scaling(2, "weights").save();
    const Options on_cpu{.providers = {"cpu"}};
    Session::open(file, on_cpu);
    std::optional warm = Session::open(file, on_cpu);
    std::optional accelerated = Session::open(file, options);
    ASSERT_TRUE(warm->report().warm_start);
    constexpr int most = 64;
    for (int number = 3; number < most; ++number) ::close(number);
    EXPECT_EQ(factor_of(*warm), 2);
    const Path own = write_file("own", "text");
    for (int number = 3; number < most; ++number) ASSERT_EQ(::open(own.c_str(), O_RDONLY), number);
    remove(file);
    script(R"({"fault": "wrong"})");
    EXPECT_EQ(factor_of(*warm), 2);
    EXPECT_EQ(factor_of(*accelerated), 2);
    EXPECT_EQ(accelerated->report().provider, "xnnpack");
    warm.reset();
    accelerated.reset();
    for (int number = 3; number < most; ++number) EXPECT_GE(::fcntl(number, F_GETFD), 0) << number;
  });
}

}  // namespace
}  // namespace ortwise::test
