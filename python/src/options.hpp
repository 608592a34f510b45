#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include <ortwise/options.hpp>

#include "value.hpp"

namespace ortwise::python {

class PythonPolicy;

/// Options, with the Python objects that they refer to. It lives for one call.
struct HeldOptions {
  explicit HeldOptions(const std::string& json);
  HeldOptions(const HeldOptions&) = delete;
  HeldOptions& operator=(const HeldOptions&) = delete;
  ~HeldOptions();

  Options options;
  std::stop_source stop;
  Borrowed borrowed;
  std::vector<std::shared_ptr<PythonPolicy>> policies;
};

/// What Python's RunOptions hold. Only touched under the GIL.
struct RunControl {
  [[nodiscard]] RunOptions for_one_run() const;

  std::stop_source terminate;
  std::optional<double> timeout_seconds;
  std::map<std::string, std::string> entries;
};

/// A provider's options by ONNX Runtime's keys or ours, as text.
using NamedOptions = std::map<std::string, std::string>;

}  // namespace ortwise::python
