// What checking later calls costs. Usage: bench_checks DEPS

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>

#include <fmt/core.h>

#include "support.hpp"
#include "support/base/stopwatch.hpp"
#include "support/os/system.hpp"

namespace ortwise::bench {
namespace {

double sum(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// Samples are rare and run beside the caller, so it takes the sum of the CPU time, not a median.
void guards_and_sampling(const Case& item, const std::string& title, Options options) {
  constexpr double round_ms = 250;
  constexpr int rounds = 60;
  options.samples = item.samples;
  const Session checked = Session::open(item.model, options);
  options.verify = false;
  const std::array sessions{Session::open(item.model, options), Session::open(item.model, options),
                            checked};
  std::size_t calls = 0;
  for (const Stopwatch watch; watch.ms() < round_ms; ++calls) sessions[0].run(item.samples[0]);
  std::vector<Side> sides;
  for (const Session& session : sessions) {
    sides.emplace_back([&] {
      const double before = os::process_cpu_seconds();
      for (std::size_t i = 0; i < calls; ++i) session.run(item.samples[i % item.samples.size()]);
      os::wait_until_idle();
      return os::process_cpu_seconds() - before;
    });
    sides.back()();
  }
  Rounds figures;
  interleave(sides, rounds, figures);
  const Report report = checked.report();
  fmt::print("{:<30} {:.3f} of unchecked, A/A {:.3f}; on {}, {} of {} calls sampled\n", title,
             sum(figures[2]) / sum(figures[0]), sum(figures[1]) / sum(figures[0]), report.provider,
             report.verification.sampled, calls * (rounds + 1));
  static_cast<void>(std::fflush(stdout));
}

// Lengths as of queries and passages: most near 24 tokens, and a few beyond 100.
std::vector<Inputs> texts(const Case& item, std::size_t count) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run gets the same texts
  std::lognormal_distribution lengths(std::log(24.0), 0.7);
  std::vector<Inputs> all(count);
  for (Inputs& text : all) {
    const auto length = std::clamp<std::int64_t>(std::lround(lengths(random)), 3, 256);
    for (const Input& input : item.samples[0]) {
      const auto first =
          input.value.tensor().data<std::int64_t>().first(static_cast<std::size_t>(length));
      text.push_back({input.name, Tensor::view(first, {1, length})});
    }
  }
  return all;
}

void tail_latency(const Setup& setup) {
  constexpr std::size_t warming = 200;
  constexpr std::size_t block = 20;
  const Case& item = setup["minilm-8x128"];
  const std::vector<Inputs> all = texts(item, warming + 1500);
  setup.clear_cache();
  std::array plains{Plain(item.model), Plain(item.model)};
  const Session session = Session::open(item.model);
  Rounds times(3);
  std::vector<Side> sides;
  sides.reserve(times.size());
  for (std::size_t side = 0; side < times.size(); ++side) {
    sides.emplace_back([&, side] {
      for (std::size_t i = 0; i < block; ++i) {
        const Inputs& text = all[times[side].size()];
        if (side < plains.size()) plains[side].feed(text);
        const Stopwatch watch;
        side < plains.size() ? plains[side].run() : void(session.run(text));
        times[side].push_back(watch.ms());
      }
      return 0.0;
    });
  }
  Rounds unused;
  interleave(sides, static_cast<int>(all.size() / block), unused);
  const auto p99 = [&](std::size_t side) {
    std::vector<double> later(times[side].begin() + warming, times[side].end());
    std::ranges::sort(later);
    return later[later.size() * 99 / 100];
  };
  fmt::print(
      "p99 on text of varying length: plain {:.1f} ms, ortwise {:.1f} ms, {:.3f}; A/A {:.3f}\n",
      p99(0), p99(2), p99(2) / p99(0), p99(1) / p99(0));
}

}  // namespace
}  // namespace ortwise::bench

int main(int /*argc*/, char** argv) {
  using namespace ortwise;
  const bench::Path deps = argv[1];
  const bench::Setup setup(deps, {"cpu", "openvino"});
  bench::tail_latency(setup);
  const Options openvino{.providers = {"openvino", "cpu"}};
  const auto kernels = [](const char* arithmetic) {
    return Options{.recipe = Recipe{.after = {{"kernels", {{"*", arithmetic}}}}}};
  };
  bench::guards_and_sampling(setup["minilm-1x16"], "minilm-1x16, int16 kernels", kernels("int16"));
  bench::guards_and_sampling(setup["minilm-1x16"], "minilm-1x16, OpenVINO", openvino);
  bench::guards_and_sampling(setup["ocr-cls"], "ocr-cls, OpenVINO", openvino);
  bench::guards_and_sampling(setup["silero"], "silero, OpenVINO", openvino);
}
