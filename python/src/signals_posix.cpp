#include <csignal>

#include "signals.hpp"

namespace ortwise::python {
namespace {

// The first handler that was found. Any other may have saved the listener to call it in turn, and
// to stand in front of that one too would make a loop.
struct sigaction original{};

extern "C" void listen_in(int signal, siginfo_t* info, void* context) {
  if ((original.sa_flags & SA_SIGINFO) != 0) {
    original.sa_sigaction(signal, info, context);
  } else {
    original.sa_handler(signal);
  }
  interrupt_heard = true;
}

}  // namespace

void overhear_interrupts() {
  struct sigaction current{};
  if (::sigaction(SIGINT, nullptr, &current) != 0) return;
  if (current.sa_handler == SIG_DFL || current.sa_handler == SIG_IGN) return;
  if (original.sa_handler == SIG_DFL) original = current;
  if (current.sa_handler != original.sa_handler) return;
  current.sa_sigaction = listen_in;
  current.sa_flags |= SA_SIGINFO;
  ::sigaction(SIGINT, &current, nullptr);
}

}  // namespace ortwise::python
