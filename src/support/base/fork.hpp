#pragma once

#include <atomic>

// A forked child has its parent's memory and only one of its threads. It must therefore neither
// wait for the others nor take a lock that one of them held.
namespace ortwise {

namespace detail {
inline std::atomic<unsigned> fork_generation = 0;
}

/// Grows by one in each forked child. What was made under another number is inherited.
[[nodiscard]] inline unsigned fork_generation() noexcept {
  return detail::fork_generation.load(std::memory_order_relaxed);
}

/// While one lives, a fork in another thread waits, for a few seconds at most. Make one before
/// taking a lock that a child could need, ONNX Runtime's own included. They nest.
class ForkFence {
 public:
  ForkFence() noexcept;
  ForkFence(const ForkFence&) = delete;
  ForkFence& operator=(const ForkFence&) = delete;
  ~ForkFence();
};

/// Throws in a child that was forked when that wait ran out, since such locks may be held for ever.
void expect_clean_fork();

}  // namespace ortwise
