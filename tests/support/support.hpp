#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <ortwise/error.hpp>
#include <ortwise/log.hpp>

#include "support/platform.hpp"

// Each test starts with its own empty folder and cache, and its changes to the environment are
// undone after it.
namespace ortwise::test {

using Path = std::filesystem::path;

/// The running test's own folder.
Path scratch();

/// Writes `bytes` to scratch()/name, making folders on the way.
Path write_file(const Path& name, std::string_view bytes);

/// A real runtime or model under .deps/, such as "models/minilm/model.onnx". Throws if missing.
Path fetched(const Path& name);

/// The library in .deps/runtimes/`name`: "cpu", "oldest", "gpu", "openvino" or "webgpu". Windows
/// has "cpu", "oldest" and "directml", in .deps/windows/runtimes/.
Path real_runtime(const std::string& name);

/// The Error that `action` throws. Fails the test if it throws none.
Error error_of(const std::function<void()>& action);

/// Waits up to a minute for what happens in the background.
[[nodiscard]] bool comes_true(const std::function<bool()>& condition);

/// Collects the log at `level` and above for as long as it lives.
class CapturedLog {
 public:
  explicit CapturedLog(LogLevel level = LogLevel::warning);
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog();

  std::vector<std::string> lines;
};

}  // namespace ortwise::test
