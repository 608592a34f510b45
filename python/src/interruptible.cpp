#include "interruptible.hpp"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "signals.hpp"
#include "support/base/fork.hpp"

namespace ortwise::python {

/// Looks after the main thread's calls. Never destroyed, as its thread never ends.
class Watch {
 public:
  explicit Watch(unsigned long thread) : main_thread(thread) {}

  void begin() {
    const std::scoped_lock lock(mutex_);
    if (source.stop_requested()) source = {};
    in_call_ = true;
    if (std::exchange(idle_looks_, 0) >= looks_before_sleep) wake();
  }

  void end() {
    const std::scoped_lock lock(mutex_);
    in_call_ = false;
  }

  const unsigned long main_thread;
  const unsigned generation = fork_generation();
  std::stop_source source;

 private:
  static constexpr auto period = std::chrono::milliseconds(25);
  static constexpr int looks_before_sleep = 40;

  void wake() {
    overhear_interrupts();
    woken_.notify_one();
    if (started_) return;
    try {
      std::thread(&Watch::keep_looking, this).detach();
      started_ = true;
    } catch (const std::system_error&) {
      // Ctrl-C then takes effect when the call returns, and the next call tries again.
      idle_looks_ = looks_before_sleep;
    }
  }

  void keep_looking() {
    std::unique_lock lock(mutex_);
    while (true) {
      woken_.wait(lock, [this] { return idle_looks_ < looks_before_sleep; });
      woken_.wait_for(lock, period);
      if (!in_call_) {
        ++idle_looks_;
        continue;
      }
      // Only now is it certain that the main thread is not changing the handler itself.
      overhear_interrupts();
      if (interrupt_heard) source.request_stop();
    }
  }

  std::mutex mutex_;
  std::condition_variable woken_;
  bool started_ = false;
  bool in_call_ = false;
  int idle_looks_ = looks_before_sleep;
};

Watch* watch_of_this_thread() {
  static Watch* watch = nullptr;
  if (watch == nullptr || watch->generation != fork_generation()) {
    const nb::object main = nb::module_::import_("threading").attr("main_thread")();
    // Under gevent, `ident` numbers greenlets, and Ctrl-C then waits for the call's end.
    watch = new Watch(nb::cast<unsigned long>(main.attr("ident")));
  }
  return watch->main_thread == PyThread_get_thread_ident() ? watch : nullptr;
}

WatchedCall::WatchedCall(Watch& watch, const std::stop_token& callers) : watch_(watch) {
  watch.begin();
  if (callers.stop_possible()) link_.emplace(callers, PassOn{&watch});
}

WatchedCall::~WatchedCall() { watch_.end(); }

std::stop_token WatchedCall::token() const { return watch_.source.get_token(); }

void WatchedCall::PassOn::operator()() const { watch->source.request_stop(); }

void handle_interrupt() {
  if (!interrupt_heard.load(std::memory_order_relaxed)) return;
  interrupt_heard = false;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace ortwise::python
