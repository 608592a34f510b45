#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

namespace ortwise {

/// Counts tries that came to nothing, and picks ever fewer chances to try again: the first four,
/// then the 8th, the 16th and so on. Thread-safe.
class BackOff {
 public:
  [[nodiscard]] bool has_begun() const { return count_ >= free_tries; }
  void count() { ++count_; }
  /// Counts the chance unless it is picked.
  [[nodiscard]] bool skips() {
    if (!has_begun() || std::has_single_bit(count_ + 1)) return false;
    count();
    return true;
  }

 private:
  static constexpr std::uint64_t free_tries = 4;
  std::atomic<std::uint64_t> count_ = 0;
};

}  // namespace ortwise
