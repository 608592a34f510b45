#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ortwise/provider.hpp>
#include <ortwise/recipe.hpp>
#include <ortwise/tensor.hpp>

namespace ortwise {

enum class Optimization { none, basic, extended, all };

/// What ONNX Runtime's threads do between pieces of work.
enum class Spinning {
  /// Sleep. Uses the least CPU.
  never,
  /// Spin while a call runs, and sleep as soon as it returns.
  during_run,
  /// Spin on after the call, as plain ONNX Runtime does.
  always,
};

/// ONNX Runtime's session options. ortwise chooses what is left unset.
struct SessionSettings {
  /// 0 or unset: the physical cores that this process may use.
  std::optional<int> intra_op_threads;
  /// Above 1, independent nodes run in parallel.
  std::optional<int> inter_op_threads;
  std::optional<bool> cpu_arena;
  std::optional<Optimization> optimization;
  std::optional<Spinning> spinning;
  std::optional<bool> memory_pattern;
  /// Sizes for named dynamic dimensions.
  std::map<std::string, std::int64_t> fixed_dimensions;
  std::vector<std::filesystem::path> custom_op_libraries;
  /// Any of ONNX Runtime's session config entries.
  std::map<std::string, std::string> entries;

  friend bool operator==(const SessionSettings&, const SessionSettings&) = default;
};

/// One way to run a model.
struct Candidate {
  /// In order of priority. ONNX Runtime's CPU takes the nodes that they leave.
  std::vector<Provider> providers;
  SessionSettings settings;
  /// Input shapes to build it for, by input name. It then runs no others.
  std::map<std::string, Shape> shapes;
  /// Another file of the same model, such as an fp16 one, to run in its place.
  std::filesystem::path variant;
  /// The library to run it on. Empty: the first installed one that has the providers.
  std::filesystem::path runtime;
  /// Plugin libraries by provider token. Filled in along with `runtime`.
  std::map<std::string, std::filesystem::path> plugins;
  Recipe recipe;

  friend bool operator==(const Candidate&, const Candidate&) = default;
};

}  // namespace ortwise
