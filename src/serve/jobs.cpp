#include "serve/jobs.hpp"

#include <set>
#include <system_error>
#include <utility>

#include "support/base/fork.hpp"
#include "support/os/exit.hpp"

namespace ortwise::serve {
namespace {

// A forked child starts with none, since it has none of their threads.
struct AllJobs {
  std::mutex mutex;
  std::set<Jobs*> members;
};

}  // namespace

Jobs::Jobs() {
  os::before_exit(stop_all);
  auto& all = of_this_process<AllJobs>();
  const std::scoped_lock lock(all.mutex);
  all.members.insert(this);
}

Jobs::~Jobs() {
  stop();
  auto& all = of_this_process<AllJobs>();
  const std::scoped_lock lock(all.mutex);
  all.members.erase(this);
}

bool Jobs::start(const std::function<void()>& job) {
  const std::scoped_lock lock(mutex_);
  if (stop_.stop_requested()) return false;
  std::erase_if(running_, [](const std::future<void>& other) {
    return other.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  try {
    // What the job holds goes when it ends, and not only with its future.
    running_.push_back(
        std::async(std::launch::async, [work = job]() mutable { std::exchange(work, nullptr)(); }));
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

// A trial ends at once. A load in this process cannot be cut short, and is waited for.
void Jobs::stop() {
  stop_.request_stop();
  std::unique_lock lock(mutex_);
  const auto ending = std::exchange(running_, {});
  lock.unlock();
  for (const std::future<void>& job : ending) job.wait();
}

void Jobs::stop_all() {
  auto& all = of_this_process<AllJobs>();
  const std::scoped_lock lock(all.mutex);
  for (Jobs* jobs : all.members) jobs->stop();
}

}  // namespace ortwise::serve
