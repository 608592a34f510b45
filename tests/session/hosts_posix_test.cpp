// What the application around a session may do to it, and to its files.

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <fstream>
#include <future>
#include <thread>
#include <utility>

#include <gmock/gmock.h>

#include <ortwise/ortwise.hpp>

#include "fake_ort/fake.hpp"
#include "forking.hpp"
#include "scaling.hpp"
#include "support/os/system.hpp"
#include "support/store/folders.hpp"

namespace ortwise::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// Opens a stream for writing as `cp` does: the same file, cut to nothing first.
void rewrite(const Path& file, const std::string& bytes) {
  std::ofstream(file, std::ios::binary) << bytes;
}

void rename_over(const Path& file, const std::string& bytes) {
  rename(write_file("next", bytes), file);
}

int rounds() { return std::stoi(os::variable("FAULT_ROUNDS").value_or("1")); }

class Hosts : public testing::Test {
 protected:
  Hosts() { os::set_variable("ORTWISE_RUNTIME_PATH", fake.folder()); }

  // oneDNN fails on a 7, and XNNPACK crashes.
  FakeRuntime fake{R"({"providers": ["DnnlExecutionProvider", "XnnpackExecutionProvider",
                                     "TensorrtExecutionProvider"],
      "behaviour": {"DnnlExecutionProvider": [{"fault": "run-fails", "if_first_value": 7}],
                    "XnnpackExecutionProvider": [{"fault": "crash-on-run"}],
                    "TensorrtExecutionProvider": [{"fault": "trusts-its-cache"}]}})"};
  Options options{.fallback = {"xnnpack", "onednn", "cpu"}};
};

TEST_F(Hosts, MayIgnoreOrReapEveryChild) {
  const auto reap = [](int /*signal*/) {
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  };
  options.cache = false;
  for (void (*handler)(int) : {SIG_IGN, +reap}) {
    const auto before = std::signal(SIGCHLD, handler);
    const Session session = Session::open(scaling(2).save(), options);
    static_cast<void>(std::signal(SIGCHLD, before));
    EXPECT_EQ(session.report().attempts.front().outcome, Outcome::crashed);
    EXPECT_EQ(session.report().provider, "onednn");
    EXPECT_EQ(factor_of(session), 2);
    EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);
  }
}

TEST_F(Hosts, MayCloseTheirStandardStreams) {
  const Path file = scaling(2).save();
  const CapturedLog restores_the_log(LogLevel::debug);
  int lines = 0;
  int written = 0;
  set_log_sink([&](LogLevel, std::string_view) {
    ++lines;
    for (const int stream : {0, 1, 2}) written += ::write(stream, "log", 3) > 0 ? 1 : 0;
  });
  const std::array saved{::dup(0), ::dup(1), ::dup(2)};
  for (const int stream : {0, 1, 2}) ::close(stream);
  auto opened = std::async(std::launch::deferred, [&] {
    return std::array{Session::open(file, {.providers = {"cpu"}}), Session::open(file, options),
                      Session::open(file, {.providers = {"cpu"}})};
  });
  opened.wait();
  for (int stream = 0; const int copy : saved) {
    ::dup2(copy, stream++);
    ::close(copy);
  }
  const std::array sessions = opened.get();
  EXPECT_GT(lines, 0);
  EXPECT_EQ(written, 0) << "the log went into one of our files";
  EXPECT_THAT(sessions[1].report().attempts.front().reason, HasSubstr("signal 11"));
  EXPECT_TRUE(sessions[2].report().warm_start);
  for (const Session& session : sessions) EXPECT_EQ(factor_of(session), 2);
}

TEST_F(Hosts, MayForkWhileOtherThreadsOpenAndRun) {
  const Path file = scaling(2).save();
  std::optional compiled = Session::open(file, {.fallback = {"tensorrt", "cpu"}});
  std::optional plain = Session::open(file, {.providers = {"cpu"}});
  const auto busy = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_EQ(factor_of(*compiled), 2);
      EXPECT_EQ(factor_of(Session::open(file, {.fallback = {"onednn"}, .cache = false})), 2);
    }
  };
  const std::array threads{std::jthread(busy), std::jthread(busy)};
  for (int round = 0; round < 5 * rounds(); ++round) {
    std::this_thread::sleep_for(round % 7 * 10ms);
    const pid_t child = ::fork();
    if (child == 0) {
      ::alarm(120);
      const bool right = factor_of(*plain) == 2 && factor_of(*compiled) == 2 &&
                         factor_of(Session::open(file, options)) == 2;
      plain.reset();
      compiled.reset();
      ::_exit(right ? 0 : 1);
    }
    int status = -1;
    ::waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
  EXPECT_EQ(compiled->report().provider, "tensorrt");
}

TEST_F(Hosts, MayAskForTheReportInTheLogWhileAnotherThreadFallsBack) {
  const CapturedLog restores_the_log(LogLevel::info);
  const Session session = Session::open(scaling(2).save(), options);
  const Path other = scaling(3).save("other.onnx");
  std::future<float> falling;
  std::future<Report> asking;
  set_log_sink([&](LogLevel, std::string_view) {
    if (falling.valid()) return;
    falling = std::async(std::launch::async, [&] { return factor_of(session, 7); });
    // By then it waits for this sink, to say that the call has failed.
    std::this_thread::sleep_for(300ms);
    asking = std::async(std::launch::async, [&] { return session.report(); });
    EXPECT_EQ(asking.wait_for(10s), std::future_status::ready);
  });
  Session::open(other, {.providers = {"cpu"}});
  EXPECT_EQ(falling.get(), 2);
}

TEST_F(Hosts, SessionsThatLiveAtOnceCompileOnceAndShareNoFolder) {
  const Path file = scaling(2).save();
  const auto folders = [] { return os::list_folder(scratch() / "cache/compiled").size(); };
  const Session first = Session::open(file, {.providers = {"tensorrt"}});
  const std::size_t before = folders();
  {
    const Session second = Session::open(file, {.providers = {"tensorrt"}});
    EXPECT_EQ(factor_of(second), 2);
    EXPECT_EQ(folders(), before + 1);
  }
  EXPECT_EQ(folders(), before);
  EXPECT_EQ(fake.calls("Compile").size(), 1);
}

TEST_F(Hosts, ACompileCacheThatWasDamagedWhileOpenIsMadeAgain) {
  const Path file = scaling(2).save();
  {
    const Session session = Session::open(file, {.providers = {"tensorrt"}});
    for (const auto& entry : std::filesystem::directory_iterator(scratch() / "cache/compiled")) {
      if (exists(entry / Path("parts/engine"))) rewrite(entry / Path("parts/engine"), "damaged");
    }
  }
  EXPECT_EQ(factor_of(Session::open(file, {.providers = {"tensorrt"}})), 2);
  EXPECT_EQ(fake.calls("Compile").size(), 2);
}

TEST(Lease, KeepsARewriteOnlyIfACallMayHaveMadeIt) {
  const store::Cache cache;
  for (const auto age : {0s, 60s}) {
    const std::string key = std::to_string(age.count());
    Path file;
    {
      store::Lease lease(cache, store::compiled_models, key, 100);
      file = write_file(lease.folder() / "engine", "for one shape");
      lease.keep();
      rewrite(file, "for several shapes");
      last_write_time(file, std::filesystem::file_time_type::clock::now() - age);
      lease.keep_after_call(30'000);
      write_file(lease.folder() / "timings", "written on release");
      lease.keep();
    }
    const store::Lease next(cache, store::compiled_models, key, 100);
    EXPECT_EQ(exists(file), age == 0s);
  }
}

TEST_F(Hosts, ASessionHoldsItsModel) {
  using Change = std::function<void(const Path&)>;
  const std::vector<Change> changes{
      [](const Path& file) { remove(file); },
      [](const Path& file) { rename_over(file, std::string(file_size(file), 'x')); },
      [](const Path& file) { rewrite(file, os::read_file(file)); },
      [](const Path& file) {
        last_write_time(file, std::filesystem::file_time_type::clock::now());
      },
      [](const Path& file) { permissions(file, std::filesystem::perms::owner_read); }};
  // The weights' file, if they have one, and the file to change.
  const std::vector<std::pair<std::string, std::string>> layouts{
      {"", "model.onnx"}, {"weights", "model.onnx"}, {"weights", "weights"}};
  for (const auto& [external, changed] : layouts) {
    for (const Change& change : changes) {
      SCOPED_TRACE(changed + ", change " + std::to_string(&change - changes.data()));
      // With the store, the optimised model would stand in for the files.
      options = {.fallback = {"onednn", "cpu"}, .verify = false, .cache = false};
      remove_all(scratch() / "own");
      const Session session = Session::open(scaling(2, external).save("own/model.onnx"), options);
      change(scratch() / "own" / changed);
      in_child([&] { EXPECT_EQ(factor_of(session), 2); });
      for (int rows = 1; rows < 5; ++rows) EXPECT_EQ(factor_of(session, 7, rows), 2);
      EXPECT_EQ(session.report().provider, "cpu");
    }
  }
}

TEST_F(Hosts, LostDataOfAModelFromBytesIsCopiedOnlyIfAllowed) {
  options = {.fallback = {"onednn", "cpu"}, .verify = false, .cache = false};
  const Path temporary = scratch() / "temporary";
  create_directory(temporary);
  os::set_variable("TMPDIR", temporary);
  for (const CacheWeights allowed : {CacheWeights::no, CacheWeights::yes}) {
    const os::MappedFile graph(scaling(2, "weights").save());
    const Session session = Session::open(
        Model::from_bytes({graph.bytes().begin(), graph.bytes().end()}, scratch(), allowed),
        options);
    remove(scratch() / "weights");
    if (allowed == CacheWeights::yes) {
      EXPECT_EQ(factor_of(session, 7), 2);
    } else {
      EXPECT_THAT(error_of([&] { factor_of(session, 7); }).cause(), HasSubstr("may not be copied"));
      EXPECT_TRUE(is_empty(temporary));
    }
    EXPECT_EQ(factor_of(session), 2);
  }
}

TEST_F(Hosts, AFallBackNeverServesAnotherModel) {
  options.verify = false;
  for (const std::string& other : {scaling(3).text(), std::string("short")}) {
    const Path file = scaling(2).metadata("padding", std::string(100'000, 'x')).save();
    const Session session = Session::open(file, options);
    rewrite(file, other);
    EXPECT_EQ(factor_of(session), 2);
    EXPECT_THAT(error_of([&] { factor_of(session, 7); }).cause(), HasSubstr("in place"));
    EXPECT_EQ(factor_of(session), 2);
  }
}

TEST_F(Hosts, AModelReplacedWhileItLoadsStaysTheOneThatWasOpened) {
  // The runtime logs that it removes the spare weight.
  const Path file = scaling(2).initializer("spare", Tensor::zeros(DType::float32, {1})).save();
  const Model model = Model::open(file);
  const CapturedLog restores_the_log(LogLevel::info);
  set_log_sink([&, other = scaling(3).text()](LogLevel, std::string_view line) mutable {
    if (line.starts_with("onnxruntime") && !other.empty()) {
      rename_over(file, std::exchange(other, ""));
    }
  });
  EXPECT_EQ(factor_of(Session::open(model, {.providers = {"cpu"}, .cache = false})), 2);
  EXPECT_EQ(factor_of(Session::open(file)), 3);
}

TEST(Replacing, AModelAgainAndAgainPoisonsNothing) {
  // Large enough to be mapped.
  const auto padded = [](float factor) {
    return scaling(factor).metadata("padding", std::string(std::size_t{2} << 20U, 'x')).text();
  };
  const std::array versions{padded(2), padded(3)};
  const Path file = write_file("model.onnx", versions[0]);
  std::atomic<int> answers = 0;
  int refusals = 0;
  {
    const std::jthread writer([&](const std::stop_token& stop) {
      for (std::size_t turn = 0; !stop.stop_requested(); ++turn) {
        (turn % 3 == 0 ? rename_over : rewrite)(file, versions[turn % 2]);
        std::this_thread::sleep_for(turn % 4 * 1ms);
        // However slow the machine, some opens get through.
        const int before = answers;
        while (turn % 5 == 0 && answers == before && !stop.stop_requested()) {
          std::this_thread::sleep_for(1ms);
        }
      }
    });
    while (answers < 10 * rounds() || refusals < 10 * rounds()) {
      try {
        EXPECT_THAT(factor_of(Session::open(file)), testing::AnyOf(2, 3));
        ++answers;
      } catch (const Error& error) {
        ASSERT_EQ(error.code(), ErrorCode::bad_model) << error.what();
        ++refusals;
        std::this_thread::sleep_for(1ms);
      }
    }
  }
  for (int factor = 2; const std::string& version : versions) {
    rewrite(file, version);
    EXPECT_EQ(factor_of(Session::open(file)), factor++);
  }
}

TEST(Replacing, AMappedFileKeepsItsContentWhileItIsRead) {
  for (const std::size_t size : {std::size_t{100'000}, std::size_t{3'000'000}}) {
    const Path file = write_file("file", std::string(size, 'x'));
    std::jthread writer;
    const os::MappedFile mapped(file);
    writer = std::jthread(rewrite, file, "short");
    std::this_thread::sleep_for(100ms);
    EXPECT_EQ(std::ranges::count(mapped.text(), 'x'), size);
  }
}

TEST(Replacing, AFileThatIsAlreadyOpenForWritingIsReadWhole) {
  const std::size_t size = 3'000'000;
  const Path file = write_file("file", std::string(size, 'x'));
  const std::ofstream writer(file, std::ios::app);
  const os::MappedFile mapped(file);
  resize_file(file, 0);
  EXPECT_EQ(std::ranges::count(mapped.text(), 'x'), size);
}

// The session maps the model's external data on the first open, and the store's on the second.
TEST(Replacing, WeightsInUseAreSafeOrRefused) {
  for (const bool warm : {false, true}) {
    const auto open = [&] {
      remove_all(scratch() / "cache");
      remove(scratch() / "weights");
      const Path model = scaling(2, "weights").save();
      if (warm) Session::open(model);
      Path weights = scratch() / "weights";
      const Session session = Session::open(model);
      EXPECT_EQ(session.report().warm_start, warm);
      for (const auto& entry : std::filesystem::directory_iterator(scratch() / "cache/optimised")) {
        if (warm && exists(entry / Path("weights"))) weights = entry / Path("weights");
      }
      std::this_thread::sleep_for(20ms);
      return std::pair(session, weights);
    };
    {
      const auto [session, weights] = open();
      last_write_time(weights, std::filesystem::file_time_type::clock::now());
      EXPECT_EQ(factor_of(session), 2);
      rename_over(weights, "other");
      EXPECT_EQ(factor_of(session), 2);
    }
    for (const bool shorter : {false, true}) {
      const auto opened = open();
      rewrite(opened.second, std::string(shorter ? 0 : file_size(opened.second), '\0'));
      EXPECT_THAT(error_of([&] { factor_of(opened.first); }).cause(), HasSubstr("while in use"));
    }
  }
}

TEST(Replacing, TheSmallestOfManyWeightFilesIsSafeOrRefused) {
  for (const bool has_subgraph : {false, true}) {
    Graph graph = scaling(2, "weights");
    for (int i = 0; i < 20; ++i) {
      const std::string name = "larger" + std::to_string(i);
      const std::int64_t rows = 2 + i;
      graph
          .external_initializer(name, Tensor::zeros(DType::float32, {rows, 1, scaling_width}), name)
          .node("Add", {"x", name}, {name + "_sum"})
          .output(name + "_sum", DType::float32, {rows, "n", scaling_width});
    }
    if (has_subgraph) {
      const Graph branch = Graph().node("Neg", {"x"}, {"minus"}).output("minus", DType::float32);
      graph.initializer("flag", Tensor::zeros(DType::boolean, {}))
          .node("If", {"flag"}, {"z"}, {{"then_branch", branch}, {"else_branch", branch}})
          .output("z", DType::float32, {"n", scaling_width});
    }
    const Session session = Session::open(graph.save(), {.providers = {"cpu"}, .cache = false});
    std::this_thread::sleep_for(20ms);
    rewrite(scratch() / "weights", std::string(file_size(scratch() / "weights"), '\0'));
    if (has_subgraph) {
      EXPECT_THAT(error_of([&] { factor_of(session); }).cause(), HasSubstr("while in use"));
    } else {
      EXPECT_EQ(factor_of(session), 2);
    }
  }
}

}  // namespace
}  // namespace ortwise::test
