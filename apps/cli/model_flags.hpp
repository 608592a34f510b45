#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ortwise/options.hpp>

#include "cli/command.hpp"

namespace ortwise::cli {

/// The flags of every command that opens a model.
struct ModelFlags {
  /// Also adds the MODEL argument.
  void add_to(Command& command);
  void add_options_to(Command& command);

  /// All but the inputs. Several --provider flags make one list.
  [[nodiscard]] Options options() const;

  std::string model;
  std::vector<std::string> providers;
  std::vector<std::string> fallback;
  std::string policy;
  std::vector<std::string> provider_options;
  std::vector<std::string> session_options;
  std::optional<int> threads;
  std::string runtime;
  std::string config;
  std::string recipe;
  std::string requirement;
  std::optional<double> tolerance;
  std::optional<double> compile_limit;
  std::optional<double> run_limit;
  bool no_verify = false;
  bool no_cache = false;
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
};

/// Reads "NAME=1x3x224x224".
[[nodiscard]] std::pair<std::string, Shape> parse_shape(const std::string& text);

}  // namespace ortwise::cli
