// Sixteen threads open, run, fall back and close. `make load` sets LOAD_SECONDS and LOAD_RUNS.

#ifdef __APPLE__
#include <malloc/malloc.h>
#else
#include <malloc.h>
#endif

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <random>
#include <thread>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <ortwise/ortwise.hpp>

#include "fake_ort/fake.hpp"
#include "scaling.hpp"
#include "support/base/stopwatch.hpp"
#include "support/os/system.hpp"

namespace ortwise::test {
namespace {

constexpr unsigned thread_count = 16;
// The scripted providers fail on this value.
constexpr float fatal_value = 7;

int setting(const char* name, const char* otherwise) {
  return std::stoi(os::variable(name).value_or(otherwise));
}

std::size_t heap_bytes() {
#ifdef __APPLE__
  return mstats().bytes_used;
#else
  return mallinfo2().uordblks + mallinfo2().hblkhd;
#endif
}

void on_all_threads(const std::function<void(unsigned)>& work) {
  std::array<std::jthread, thread_count> threads;
  for (unsigned number = 0; number < thread_count; ++number) {
    threads.at(number) = std::jthread(work, number);
  }
}

float factor_by_binding(const Session& session, float value, std::int64_t rows) {
  Binding binding = session.bind({{"x", {rows, scaling_width}}});
  std::ranges::fill(binding.input("x").mutable_data<float>(), value);
  return factor_in(binding.run(), value, rows);
}

class Crowd {
 public:
  explicit Crowd(std::vector<Options> ways) : ways_(std::move(ways)) {
    for (Options& options : ways_) options.session.intra_op_threads = 1;
  }

  /// Leaves no session open.
  void mill(double seconds) {
    const Stopwatch watch;
    on_all_threads([&](unsigned number) {
      std::mt19937 dice((rounds_ * thread_count) + number);
      while (watch.ms() < seconds * 1000 && !testing::Test::HasFailure()) step(dice);
    });
    ++rounds_;
    for (Slot& slot : slots_) slot.held.reset();
  }

  [[nodiscard]] std::string summary() const {
    return fmt::format("{} opens, {} runs, {} fall-backs on opening and {} while serving",
                       opens.load(), runs.load(), on_opening.load(), while_serving.load());
  }

  std::atomic<long> opens = 0;
  std::atomic<long> runs = 0;
  std::atomic<long> on_opening = 0;
  std::atomic<long> while_serving = 0;

 private:
  struct Held {
    Session session;
    float factor;
  };
  struct Slot {
    std::mutex mutex;
    std::shared_ptr<const Held> held;
  };

  // Whichever thread lets go of a session last closes it.
  void step(std::mt19937& dice) {
    Slot& slot = slots_.at(dice() % slots_.size());
    std::unique_lock lock(slot.mutex);
    auto held = dice() % 10 == 0 ? std::exchange(slot.held, {}) : slot.held;
    lock.unlock();
    if (!held) {
      held = open(dice);
      lock.lock();
      const auto displaced = std::exchange(slot.held, held);
      lock.unlock();
    }
    for (int call = 0; call < 10; ++call) run(*held, dice);
  }

  std::shared_ptr<const Held> open(std::mt19937& dice) {
    if (dice() % 100 == 0) {
      std::error_code ignored;
      remove_all(scratch() / (dice() % 2 == 0 ? "cache/verdicts" : "cache/optimised"), ignored);
    }
    const std::size_t model = dice() % models_.size();
    const Session session = Session::open(models_.at(model), ways_[turn_++ % ways_.size()]);
    const std::size_t attempts = session.report().attempts.size();
    ++opens;
    on_opening += attempts > 1 ? 1 : 0;
    return {new Held{session, static_cast<float>(model + 2)}, [this, attempts](const Held* held) {
              if (held->session.report().attempts.size() > attempts) ++while_serving;
              delete held;
            }};
  }

  void run(const Held& held, std::mt19937& dice) {
    const float value = dice() % 10 == 0 ? fatal_value : static_cast<float>(8 + (dice() % 99));
    const auto rows = static_cast<std::int64_t>(1 + (dice() % 6));
    RunOptions options;
    if (dice() % 4 == 0) {
      options.deadline = std::chrono::steady_clock::now() + std::chrono::hours(1);
    }
    EXPECT_EQ(dice() % 2 == 0 ? factor_of(held.session, value, rows, options)
                              : factor_by_binding(held.session, value, rows),
              held.factor);
    ++runs;
  }

  std::vector<Options> ways_;
  std::array<Path, 2> models_{scaling(2).save("2.onnx"), scaling(3, "weights").save("3.onnx")};
  std::array<Slot, 6> slots_;
  std::atomic<std::size_t> turn_ = 0;
  unsigned rounds_ = 0;
};

TEST(Load, OnTheScriptedRuntime) {
  const FakeRuntime fake(R"({
      "providers": ["DnnlExecutionProvider", "XnnpackExecutionProvider", "WebGpuExecutionProvider",
                    "TensorrtExecutionProvider", "CUDAExecutionProvider"],
      "behaviour": {"DnnlExecutionProvider": [{"fault": "run-fails", "if_first_value": 7}],
                    "WebGpuExecutionProvider": [{"fault": "run-fails", "if_first_value": 7}],
                    "XnnpackExecutionProvider": [{"fault": "wrong"}],
                    "TensorrtExecutionProvider": [{"fault": "trusts-its-cache"}]}})");
  for (const char* record : {"calls.jsonl", "cpu_runs.jsonl"}) {
    std::filesystem::create_symlink("/dev/null", fake.folder() / record);
  }
  os::set_variable("ORTWISE_RUNTIME_PATH", fake.folder());
  const CapturedLog quiet(LogLevel::info);
  set_log_sink([](LogLevel, std::string_view) {});
  Crowd crowd({{.providers = {"cpu"}},
               {.fallback = {"xnnpack", "onednn", "cpu"}},
               {.fallback = {"onednn", "cuda", "cpu"}},
               {.fallback = {"webgpu", "tensorrt", "cpu"}}});
  crowd.mill(setting("LOAD_SECONDS", "2"));
  for (int more = 0; more < 30 && (crowd.on_opening == 0 || crowd.while_serving == 0); ++more) {
    crowd.mill(2);
  }
  fmt::print("{}\n", crowd.summary());
  EXPECT_GT(crowd.on_opening, 0);
  EXPECT_GT(crowd.while_serving, 0);
}

// The real CUDA provider fails in its worker, unless the machine has a card for it.
TEST(Load, OnTheRealRuntimeMemoryStaysFlat) {
  os::set_variable("ORTWISE_RUNTIME_PATH", real_runtime("gpu"));
  std::vector<Options> ways(30, {.providers = {"cpu"}});
  ways[0] = {.fallback = {"cuda", "cpu"}};
  ways[1].cache = false;
  Crowd crowd(ways);
  const int seconds = setting("LOAD_SECONDS", "2");
  const int rounds = seconds < 60 ? 2 : 10;
  std::vector<std::size_t> heap;
  std::vector<std::size_t> descriptors;
  for (int round = 1; round <= rounds; ++round) {
    crowd.mill(static_cast<double>(seconds) / rounds);
    heap.push_back(heap_bytes());
    descriptors.push_back(os::list_folder("/dev/fd").size());
    fmt::print("heap {} KiB, peak resident {} MiB, {} descriptors after {}\n", heap.back() >> 10U,
               os::peak_memory_bytes() >> 20U, descriptors.back(), crowd.summary());
  }
  EXPECT_LT(heap.back(), heap.front() + (std::size_t{256} << 10U));
  EXPECT_EQ(descriptors.back(), descriptors.front());
}

TEST(Load, RunsLeakNothing) {
  const Session session = Session::open(scaling(2).save());
  const auto run = [&](int runs) {
    for (int call = 0; call < runs; ++call) {
      const std::int64_t rows = 1 + (call % 3);
      ASSERT_EQ(call % 2 == 0 ? factor_of(session, 5, rows) : factor_by_binding(session, 5, rows),
                2);
      if (call % 100 != 0) continue;
      ASSERT_THROW(session.run({{"x", Tensor::zeros(DType::int64, {1})}}), Error);
    }
  };
  run(1000);
  const int runs = setting("LOAD_RUNS", "20000");
  const std::size_t before = heap_bytes();
  run(runs);
  const std::size_t after = heap_bytes();
  fmt::print("heap {} bytes before {} runs, and {} after\n", before, runs, after);
  EXPECT_LT(after, before + 16384);
}

}  // namespace
}  // namespace ortwise::test
