#pragma once

#include <mutex>
#include <optional>
#include <string>

#include <ortwise/options.hpp>

namespace ortwise::stand_in {

/// What the program has set in one OrtRunOptions. Thread-safe, as another thread ends a run.
class RunWishes {
 public:
  void set_terminate(bool is_on);
  void add_entry(const std::string& key, const std::string& value);
  /// Only the runtime can honour them from now on.
  void rule_out(const std::string& reason);

  /// Unset, with a warning, if they have been ruled out.
  [[nodiscard]] std::optional<RunOptions> for_one_run() const;

 private:
  mutable std::mutex mutex_;
  std::stop_source terminate_;
  std::map<std::string, std::string> entries_;
  std::string obstacle_;
};

}  // namespace ortwise::stand_in
