#include "support/base/alarm.hpp"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "support/base/fork.hpp"

namespace ortwise {

class Alarm::Timer {
 public:
  using Key = decltype(key_);

  void add(const Key& key, std::function<void()> action) {
    const std::scoped_lock lock(mutex_);
    if (!running_) std::thread(&Timer::keep_time, this).detach();
    running_ = true;
    actions_.emplace(key, std::move(action));
    // Calls that meet their deadlines, one after another, wake nobody.
    if (key.first < wakes_at_) earlier_.notify_one();
  }

  void remove(const Key& key) {
    const std::scoped_lock lock(mutex_);
    actions_.erase(key);
  }

 private:
  // Ends once a whole sleep has passed with no alarm set at its start or its end.
  void keep_time() {
    constexpr auto longest_sleep = std::chrono::seconds(1);
    std::unique_lock lock(mutex_);
    for (bool was_idle = false; !was_idle || !actions_.empty();) {
      const Time now = std::chrono::steady_clock::now();
      while (!actions_.empty() && actions_.begin()->first.first <= now) {
        actions_.extract(actions_.begin()).mapped()();
      }
      was_idle = actions_.empty();
      wakes_at_ = now + longest_sleep;
      if (!was_idle) wakes_at_ = std::min(wakes_at_, actions_.begin()->first.first);
      earlier_.wait_until(lock, wakes_at_);
    }
    running_ = false;
  }

  std::mutex mutex_;
  std::condition_variable earlier_;
  std::map<Key, std::function<void()>> actions_;
  Time wakes_at_;
  bool running_ = false;
};

Alarm::Alarm(Time time, std::function<void()> action)
    : timer_(of_this_process<Timer>()), key_(time, this) {
  timer_.add(key_, std::move(action));
}

Alarm::~Alarm() { timer_.remove(key_); }

}  // namespace ortwise
