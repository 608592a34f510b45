#pragma once

#include <functional>
#include <string>
#include <vector>

#include <ortwise/ortwise.hpp>

#include "engine/loading.hpp"
#include "engine/values.hpp"

namespace ortwise::bench {

using Path = os::Path;

struct Case {
  std::string name;
  Path model;
  /// All of one shape.
  std::vector<Inputs> samples;
  /// Of another.
  Inputs other;
  /// A config file that exists if olive_choice.py has run.
  Path olive_choice;
};

/// Finds the fetched files, and gives the process an empty cache of its own until it ends.
class Setup {
 public:
  /// The first of `runtimes` is the one that plain sessions use.
  Setup(const Path& deps, const std::vector<std::string>& runtimes);
  Setup(const Setup&) = delete;
  Setup& operator=(const Setup&) = delete;
  ~Setup();

  [[nodiscard]] const Case& operator[](std::string_view name) const;
  void clear_cache() const;

  std::vector<Case> cases;
  Path scratch;
};

[[nodiscard]] Inputs read_sample(const Path& file);

/// The peer: ONNX Runtime's C API with default options. Inputs are wrapped once, outside the
/// timed call, and ONNX Runtime allocates the outputs.
class Plain {
 public:
  explicit Plain(const Path& model);
  void feed(const Inputs& inputs);
  void run();
  [[nodiscard]] std::vector<Value> answer();

 private:
  void execute();

  runtime::Runtime& runtime_;
  engine::OwnedSession session_{nullptr, nullptr};
  std::vector<std::string> names_;
  std::vector<const char*> output_names_;
  std::vector<const char*> input_names_;
  std::vector<engine::OwnedValue> owned_;
  std::vector<const OrtValue*> inputs_;
  std::vector<OrtValue*> outputs_;
};

/// Gives one figure each time that it is called.
using Side = std::function<double()>;

/// Each side's figure in each round. The order turns, and each starts with the process idle.
using Rounds = std::vector<std::vector<double>>;
void interleave(const std::vector<Side>& sides, int rounds, Rounds& figures);

/// The median over rounds of a's figure over b's.
[[nodiscard]] double paired_ratio(const std::vector<double>& a, const std::vector<double>& b);
[[nodiscard]] double geometric_mean(const std::vector<double>& values);

/// The median time of a call in milliseconds, over about 40 ms of them.
[[nodiscard]] Side latency_of(std::function<void()> call);

}  // namespace ortwise::bench
