#include "support/os/interruption.hpp"

#include <atomic>
#include <chrono>
#include <csignal>

namespace ortwise::os {
namespace {

std::atomic<bool> interrupted = false;

extern "C" void on_interrupt(int signal) {
  interrupted = true;
  static_cast<void>(std::signal(signal, SIG_DFL));
}

}  // namespace

// A signal handler may not make a stop request itself, so a thread passes it on.
Interruption::Interruption()
    : watcher_([this](const std::stop_token& finished) {
        while (!finished.stop_requested()) {
          if (interrupted.exchange(false)) source_.request_stop();
          std::this_thread::sleep_for(std::chrono::milliseconds(50));
        }
      }),
      previous_(std::signal(SIGINT, on_interrupt)) {}

Interruption::~Interruption() { static_cast<void>(std::signal(SIGINT, previous_)); }

}  // namespace ortwise::os
