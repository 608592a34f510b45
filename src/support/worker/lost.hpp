#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>

namespace ortwise::worker {

/// The worker ended, or was ended, before it replied. `what()` has its last log lines.
class Lost : public std::runtime_error {
 public:
  enum class Why { crashed, timed_out, out_of_memory };

  Lost(Why why, const std::string& description) : std::runtime_error(description), why_(why) {}
  [[nodiscard]] Why why() const { return why_; }

 private:
  Why why_;
};

struct Limits {
  std::chrono::milliseconds time = std::chrono::minutes(1);
  /// 0 for no limit.
  std::uint64_t memory_bytes = 0;
  /// Called once a second, with the seconds so far.
  std::function<void(int)> progress;
  /// Asked while waiting. True ends the job as if its time were up.
  std::function<bool()> give_up;
};

}  // namespace ortwise::worker
