#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "support/os/exit.hpp"

namespace ortwise::os {
namespace {

bool is_main_thread() {
#ifdef __APPLE__
  return ::pthread_main_np() != 0;
#else
  return ::syscall(SYS_gettid) == ::getpid();
#endif
}

struct AtThreadEnd {
  void (*action)();
  ~AtThreadEnd() { action(); }
};

}  // namespace

// An exit handler runs too late for a library that is loaded after it was added. The exiting
// thread's own objects go before all of those, so the handler is only for other threads' exits.
void before_exit(void (*action)()) {
  static std::atomic<bool> added = false;
  if (!added.exchange(true)) static_cast<void>(std::atexit(action));
  if (is_main_thread()) {
    thread_local const AtThreadEnd guard{action};
  }
}

}  // namespace ortwise::os
