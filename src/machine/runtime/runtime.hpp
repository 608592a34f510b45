#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "machine/runtime/api.hpp"
#include "support/os/library.hpp"

namespace ortwise::runtime {

/// The API version is the release's minor number.
inline constexpr int oldest_api = 19;
/// From this one on, providers can be plugins.
inline constexpr int plugin_api = 23;

/// One loaded ONNX Runtime library. It lives until the process ends, since releasing its
/// environment or unloading it crashes.
class Runtime {
 public:
  /// Loads a library once, however it is named. Thread-safe. Throws no_runtime; may be retried.
  static Runtime& load(const os::Path& file);

  /// The runtimes that the process has loaded by other means, in that order.
  [[nodiscard]] static std::vector<os::Path> loaded_by_others();

  /// Calls newer than `api_version()` lie past the end of this table: check first.
  [[nodiscard]] const OrtApi& api() const { return *api_; }
  /// The lesser of the library's and the header's.
  [[nodiscard]] int api_version() const { return api_version_; }
  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] const os::Path& path() const { return path_; }
  /// Compiled in, by ONNX Runtime's names.
  [[nodiscard]] const std::vector<std::string>& providers() const { return providers_; }
  /// An exported function, or null.
  [[nodiscard]] void* symbol(const char* name) const { return library_.symbol(name); }

  /// Throws Failure unless `status` is null.
  void check(OrtStatus* status) const {
    if (status != nullptr) throw_failure(status);
  }

  /// Whether the application calls this library too, and so has its environment and its logger.
  [[nodiscard]] bool is_shared() const { return is_shared_; }
  void mark_shared() { is_shared_ = true; }

  /// Made on first use.
  [[nodiscard]] OrtEnv* env();
  /// For a shared runtime on which nothing of ours is open. Does nothing once it has our plugins.
  void release_env();

  /// Registers the plugin, once, and gives the devices that it offers. Throws Failure.
  [[nodiscard]] const std::vector<const OrtEpDevice*>& plugin_devices(const os::Path& plugin);

 private:
  explicit Runtime(const os::Path& file);
  [[noreturn]] void throw_failure(OrtStatus* status) const;

  os::Path path_;
  os::Library library_;
  const OrtApi* api_ = nullptr;
  int api_version_ = 0;
  std::string version_;
  std::vector<std::string> providers_;

  std::atomic<bool> is_shared_ = false;
  std::mutex mutex_;
  OrtEnv* env_ = nullptr;
  std::map<os::Path, std::vector<const OrtEpDevice*>> plugins_;
};

/// 24 for "1.24.2"; 0 if the text is not such a version.
[[nodiscard]] int minor_version(std::string_view version);

}  // namespace ortwise::runtime
