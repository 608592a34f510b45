// ortwise, untuned, beside plain ONNX Runtime. Usage: bench_plain DEPS [SCENARIO...]

#include <array>
#include <cstdio>
#include <map>
#include <numeric>
#include <thread>

#include <fmt/core.h>

#include "graph/one_node.hpp"
#include "model/model.hpp"
#include "support.hpp"
#include "support/base/statistics.hpp"
#include "support/base/stopwatch.hpp"
#include "support/os/library.hpp"
#include "support/os/process.hpp"
#include "support/os/system.hpp"

namespace ortwise::bench {
namespace {

// Sessions are made anew this often, as two that are alike can differ steadily by a few percent.
constexpr int generations = 5;
const std::vector<std::string> opened_cases{"minilm-1x16", "minilm-int8", "piper", "ocr-rec"};

// The sides are plain, plain again as a control, and ours. Returns ours over plain.
double report(const std::string& name, const Rounds& figures, const char* unit,
              std::size_t ours = 2) {
  const double ratio = paired_ratio(figures[ours], figures[0]);
  fmt::print("{:<34}{:>10.4g}{:>10.4g} {:<5}{:>8.3f}{:>8.3f}\n", name, median(figures[0]),
             median(figures[ours]), unit, ratio, paired_ratio(figures[1], figures[0]));
  static_cast<void>(std::fflush(stdout));
  return ratio;
}

void report_mean(const std::string& name, const std::vector<double>& ratios) {
  fmt::print("{:<60}{:>8.3f}\n", name + ", geometric mean", geometric_mean(ratios));
}

enum class Store { warm, empty, read_only };

std::string_view describe(Store store) {
  if (store == Store::read_only) return "read-only";
  return store == Store::warm ? "warm" : "first";
}

// Even root cannot write under /proc.
void prepare(const Setup& setup, Store store) {
  os::set_variable("ORTWISE_CACHE_DIR",
                   store == Store::read_only ? "/proc/ortwise" : setup.scratch / "cache");
  if (store == Store::empty) setup.clear_cache();
}

// A first open is timed with its first call, which checks the optimiser.
void opening(const Setup& setup) {
  for (const Store store : {Store::read_only, Store::empty, Store::warm}) {
    const std::string title = fmt::format("open, {}", describe(store));
    std::vector<double> ratios;
    for (const std::string& name : opened_cases) {
      const Case& item = setup[name];
      const Side plain = [&] {
        const Stopwatch watch;
        Plain session(item.model);
        session.feed(item.samples[0]);
        if (store != Store::warm) session.run();
        return watch.ms();
      };
      const Side ours = [&] {
        prepare(setup, store);
        const Stopwatch watch;
        const Session session = Session::open(item.model);
        if (store != Store::warm) session.run(item.samples[0]);
        return watch.ms();
      };
      plain();
      ours();
      Rounds figures;
      interleave({plain, plain, ours}, 9, figures);
      ratios.push_back(report(fmt::format("{}, {}", title, name), figures, "ms"));
    }
    report_mean(title, ratios);
  }
}

// `make_side` turns a call that runs all the cases in turn into a figure.
Rounds in_turn(const std::vector<const Case*>& cases, int rounds,
               const std::function<Side(std::function<void()>)>& make_side) {
  Rounds figures;
  for (int generation = 0; generation < generations; ++generation) {
    std::array<std::map<const Case*, Plain>, 2> plains;
    std::map<const Case*, Session> sessions;
    std::vector<std::function<void()>> calls;
    for (auto& group : plains) {
      for (const Case* item : cases) {
        group.try_emplace(item, item->model).first->second.feed(item->samples[0]);
      }
      calls.emplace_back([&] {
        for (const Case* item : cases) group.at(item).run();
      });
    }
    for (const Case* item : cases) {
      if (!sessions.contains(item)) sessions.emplace(item, Session::open(item->model));
    }
    calls.emplace_back([&] {
      for (const Case* item : cases) sessions.at(item).run(item->samples[0]);
    });
    std::vector<Side> sides;
    for (const auto& call : calls) {
      call();
      call();
      sides.push_back(make_side(call));
    }
    interleave(sides, rounds, figures);
  }
  return figures;
}

void steady(const Setup& setup) {
  for (const Case& item : setup.cases) {
    report("steady latency, " + item.name, in_turn({&item}, 9, latency_of), "ms");
  }
}

void chain(const Setup& setup) {
  std::vector cases{&setup["ocr-det"], &setup["ocr-cls"], &setup["ocr-rec"]};
  const auto three_passes = [](const std::function<void()>& call) -> Side {
    return [call] {
      const Stopwatch watch;
      for (int pass = 0; pass < 3; ++pass) call();
      return watch.ms() / 3;
    };
  };
  report("three OCR models in turn", in_turn(cases, 3, three_passes), "ms");
  for (int line = 1; line < 5; ++line) cases.insert(cases.end(), {cases[1], cases[2]});
  report("a page of five lines", in_turn(cases, 3, three_passes), "ms");
}

void spaced(const Setup& setup) {
  const auto cpu_time = [](const std::function<void()>& call) -> Side {
    return [call] {
      const double before = os::process_cpu_seconds();
      for (int i = 0; i < 10; ++i) {
        call();
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
      return (os::process_cpu_seconds() - before) * 100;
    };
  };
  for (const char* name : {"minilm-1x16", "ocr-cls", "silero"}) {
    report(fmt::format("CPU, 20 ms apart, {}", name), in_turn({&setup[name]}, 3, cpu_time), "ms");
  }
}

void tiny(const Setup& setup) {
  const Path file = setup.scratch / "relu.onnx";
  os::AtomicFile output(file);
  output.write(graph::one_node_model("Relu", DType::float32, Shape{1, 16}).impl().bytes);
  output.commit();
  // Not blank, which would count as a warm-up.
  Tensor ramp = Tensor::zeros(DType::float32, {1, 16});
  std::iota(ramp.mutable_data<float>().begin(), ramp.mutable_data<float>().end(), -8.0F);
  const Inputs inputs{{"x", ramp}};
  const auto batch = [](auto call) -> Side {
    return [call] {
      constexpr int calls = 5000;
      const Stopwatch watch;
      for (int i = 0; i < calls; ++i) call();
      return watch.ms() * 1000 / calls;
    };
  };
  Rounds figures;
  for (int generation = 0; generation < generations; ++generation) {
    Plain plain(file);
    Plain control(file);
    plain.feed(inputs);
    control.feed(inputs);
    const Session session = Session::open(file);
    Binding binding = session.bind();
    // Ours builds its list of inputs in every call, as most callers will.
    const auto values = inputs[0].value.tensor().data<float>();
    interleave({batch([&] { plain.run(); }), batch([&] { control.run(); }),
                batch([&] { session.run({{"x", Tensor::view(values, {1, 16})}}); }),
                batch([&] { binding.run(); })},
               20, figures);
  }
  report("one Relu, run", figures, "us");
  report("one Relu, binding", figures, "us", 3);
}

void memory(const Setup& setup, const Path& deps) {
  const Path answer = setup.scratch / "peak";
  for (const Store store : {Store::read_only, Store::empty, Store::warm}) {
    const std::string title = fmt::format("memory, {}", describe(store));
    std::vector<double> ratios;
    for (const std::string& name : opened_cases) {
      const auto side = [&](const std::string& who) -> Side {
        return [&, who] {
          prepare(setup, store);
          if (!os::run_program({os::executable_file(), "--peak", who, setup[name].model,
                                deps / "samples" / name / "0.npz", answer})) {
            throw std::runtime_error("the measuring process failed");
          }
          return std::stod(os::read_file(answer));
        };
      };
      side("ours")();
      Rounds figures;
      interleave({side("plain"), side("plain"), side("ours")}, 3, figures);
      ratios.push_back(report(fmt::format("{}, {}", title, name), figures, "MiB"));
    }
    report_mean(title, ratios);
  }
}

// In a process of its own: opens the model, runs it once and writes down the peak.
void measure_peak(const std::string& who, const Path& model, const Path& sample, const Path& to) {
  const Inputs inputs = read_sample(sample);
  if (who == "ours") {
    Session::open(model).run(inputs);
  } else {
    Plain plain(model);
    plain.feed(inputs);
    plain.run();
  }
  os::AtomicFile answer(to);
  answer.write(std::to_string(os::peak_memory_bytes() >> 20U));
  answer.commit(false);
}

}  // namespace
}  // namespace ortwise::bench

int main(int argc, char** argv) {
  using namespace ortwise::bench;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "--peak") {
    measure_peak(words.at(1), words.at(2), words.at(3), words.at(4));
    return 0;
  }
  const Setup setup(words[0], {"cpu"});
  const auto wanted = [&](const char* name) {
    return words.size() == 1 || std::ranges::count(words, name) > 0;
  };
  fmt::print("{:<34}{:>10}{:>10} {:<5}{:>8}{:>8}\n", "", "plain", "ortwise", "", "ratio", "A/A");
  if (wanted("open")) opening(setup);
  if (wanted("chain")) chain(setup);
  if (wanted("spaced")) spaced(setup);
  if (wanted("steady")) steady(setup);
  if (wanted("tiny")) tiny(setup);
  if (wanted("memory")) memory(setup, words[0]);
}
