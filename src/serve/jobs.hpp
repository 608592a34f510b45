#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <stop_token>
#include <vector>

namespace ortwise::serve {

/// Work off the callers' threads. Each job has a thread of its own, so none queues behind another,
/// and there is no thread while there is no job. Jobs are stopped and waited for when this object
/// goes, or when the process exits without destroying it. Thread-safe.
class Jobs {
 public:
  Jobs();
  Jobs(const Jobs&) = delete;
  Jobs& operator=(const Jobs&) = delete;
  ~Jobs();

  /// False if no thread can be had, or the jobs have been stopped. `job` must not throw.
  [[nodiscard]] bool start(const std::function<void()>& job);

  /// Signalled when the jobs are to end.
  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }

 private:
  static void stop_all();
  void stop();

  std::stop_source stop_;
  std::mutex mutex_;
  std::vector<std::future<void>> running_;
};

}  // namespace ortwise::serve
