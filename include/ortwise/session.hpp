#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <ortwise/binding.hpp>
#include <ortwise/model.hpp>
#include <ortwise/options.hpp>
#include <ortwise/report.hpp>

namespace ortwise {

/// A model, ready to run on the provider that was chosen for it.
/// Any number of threads may use one session. Copies refer to the same session.
/// In a forked child it opens itself again on first use, with the options that it had.
class Session {
 public:
  static Session open(const std::filesystem::path& file, const Options& options = {});
  static Session open(const Model& model, const Options& options = {});

  /// Reads the inputs in place and converts nothing.
  Outputs run(const Inputs& inputs, const RunOptions& options = {}) const;

  /// Buffers for running one set of shapes again and again. Inputs with a static shape may be
  /// left out. The outputs in `on_device` stay on the accelerator, where it has its own memory.
  [[nodiscard]] Binding bind(const std::map<std::string, Shape>& shapes = {},
                             const std::vector<std::string>& on_device = {}) const;

  [[nodiscard]] const ModelInfo& model() const;
  /// As things stand now: a provider that fails while serving is replaced.
  [[nodiscard]] Report report() const;

  class Impl;

 private:
  friend struct SessionAccess;

  explicit Session(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

struct Explanation {
  Source source = Source::policy;
  Proposal proposal;
  /// Why the model's plan is not used, if it has one.
  std::vector<std::string> notes;
};

/// What `Session::open` would try here, or on another host. Runs nothing.
Explanation explain(const Model& model, const Options& options = {});
Explanation explain(const Model& model, const Host& host, const Options& options = {});

/// The label of the provider that the latest session really uses; "CPU" before there is one.
std::string active_provider();

}  // namespace ortwise
