#pragma once

#include <atomic>

namespace ortwise::python {

/// Set by Ctrl-C, once `overhear_interrupts` has been called.
inline std::atomic<bool> interrupt_heard = false;

/// Puts a listener in front of Python's handler, which still gets every signal. Each call of
/// `signal.signal` removes the listener, so call this again from time to time.
void overhear_interrupts();

}  // namespace ortwise::python
