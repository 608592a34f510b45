#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

namespace ortwise::os {

/// Replaces this process, which must have one thread, with the program. A detached copy of it calls
/// `afterwards` when the program has ended. Returns if the system cannot tell it that. Throws io.
void try_to_become(const std::vector<std::string>& command,
                   const std::map<std::string, std::string>& variables,
                   const std::function<void()>& afterwards);

/// Runs a program so that its being a child makes no difference to its signals and status. It takes
/// over this process's signals, so a process has one at most. Not on Windows.
class Launcher {
 public:
  /// `on_ending` is called on another thread, once, when this process is told to end, as by
  /// SIGTERM. It may have only seconds left then.
  explicit Launcher(std::function<void()> on_ending);
  ~Launcher();

  /// Searches PATH. Gives the exit status, or a signal's number negated. Throws io.
  int run(const std::vector<std::string>& command,
          const std::map<std::string, std::string>& variables);

  /// Signalled once this process has been told to end, or interrupted after the program's end.
  [[nodiscard]] std::stop_token token() const;
  /// The signal that did that; 0 if none has.
  [[nodiscard]] int stopped_by() const;

  /// Ends this process by the signal, if the status is one's. Otherwise gives the status back.
  static int end_like(int status);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ortwise::os
