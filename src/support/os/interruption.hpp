#pragma once

#include <stop_token>
#include <thread>

namespace ortwise::os {

/// While it lives, the first Ctrl-C becomes a stop request; a second ends the process as usual.
/// For programs only: the library leaves signals alone.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  [[nodiscard]] std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::jthread watcher_;
  void (*previous_)(int);
};

}  // namespace ortwise::os
