#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "support/os/files.hpp"

namespace ortwise::os {

struct Exit {
  /// "signal 11 (Segmentation fault)", "exit status 3", ...
  std::string description;
  /// It was, or may have been, ended from outside, as the kernel does when memory runs out.
  bool killed = false;
};

/// A child process with a private two-way channel. It is killed when this object goes.
class Child {
 public:
  /// Throws io.
  explicit Child(const Path& executable);
  ~Child();

  /// False if the child has gone. `while_waiting` is called about ten times a second, and may
  /// throw to give up.
  bool send(std::span<const std::byte> bytes, const std::function<void()>& while_waiting);
  bool receive(std::span<std::byte> bytes, const std::function<void()>& while_waiting);

  /// The end of what it has written to stdout and stderr.
  [[nodiscard]] const std::string& output();
  /// 0 where that cannot be known.
  [[nodiscard]] std::uint64_t resident_bytes() const;

  /// Closes the channel, gives it `grace_ms` to end, then kills it.
  Exit stop(int grace_ms);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The child's end of that channel.
namespace parent {

/// False unless this process was started as a Child. From then on it ends when its parent does.
[[nodiscard]] bool attach();
bool send(std::span<const std::byte> bytes);
bool receive(std::span<std::byte> bytes);

}  // namespace parent

/// Runs a program from PATH, with its stdout joined to our stderr, and says whether it succeeded.
/// Throws io if it cannot start.
bool run_program(const std::vector<std::string>& command);

}  // namespace ortwise::os
