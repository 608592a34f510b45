#pragma once

#include <atomic>
#include <memory>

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

/// A pointer whose object a forked child replaces with its own, on first use. The inherited one is
/// never touched again, nor destroyed: its threads are gone, and its locks may be held.
template <class T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (const Made* made = made_; is_ours(made)) delete made;
  }

  /// `make` gets the inherited object, or null, and returns a T. It runs without a lock, which a
  /// further fork could inherit. Of threads that race, the first is kept.
  template <class Make>
  T& get(Make make) {
    Made* made = made_.load(std::memory_order_acquire);
    if (is_ours(made)) return made->object;
    std::unique_ptr<Made> own(new Made{fork_generation(), make(made ? &made->object : nullptr)});
    return (made_.compare_exchange_strong(made, own.get()) ? own.release() : made)->object;
  }

 private:
  struct Made {
    unsigned generation;
    T object;
  };

  static bool is_ours(const Made* made) { return made && made->generation == fork_generation(); }

  std::atomic<Made*> made_ = nullptr;
};

/// This process's one T. It is never destroyed, as threads may use it while the process exits.
template <class T>
T& of_this_process() {
  static auto& one = *new PerProcess<T>;
  return one.get([](const T* /*inherited*/) { return T(); });
}

/// While one lives, a fork in another thread waits, for a few seconds at most. Make one before
/// taking a lock that a child could need, ONNX Runtime's and libc's included. They nest.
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
