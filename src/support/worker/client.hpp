#pragma once

#include <memory>
#include <string>

#include "support/os/process.hpp"
#include "support/worker/lost.hpp"
#include "support/worker/message.hpp"

namespace ortwise::worker {

/// One ortwise-worker process, which ends with this object.
class Client {
 public:
  /// Where no worker can start, `local` does the jobs in this process, without limits.
  explicit Client(Jobs local);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// Throws the job's Error, or Lost. After Lost the client is of no more use.
  Message call(const std::string& job, Message request, const Limits& limits);

  /// 0 where that cannot be known.
  [[nodiscard]] std::uint64_t resident_bytes() const {
    return child_ && !lost_ ? child_->resident_bytes() : 0;
  }

  /// Ends the worker. From then on the jobs run in this process.
  void go_local(std::string why) {
    why_local_ = std::move(why);
    child_.reset();
  }

  /// Why the jobs run in this process; empty when they do not.
  [[nodiscard]] const std::string& why_local() const { return why_local_; }

 private:
  void start();
  Message exchange(const Message& request, const Limits& limits);
  [[noreturn]] void give_up(Lost::Why why, const std::string& description);

  Jobs local_;
  std::unique_ptr<os::Child> child_;
  bool lost_ = false;
  std::string why_local_;
};

/// The worker's main loop. Returns its exit status.
int serve(Jobs jobs);

}  // namespace ortwise::worker
