#pragma once

#include <future>
#include <memory>

#include "serve/supervisor.hpp"
#include "serve/waiting.hpp"

namespace ortwise::serve {

/// The comparison of one call with the CPU. It tells the supervisor what it finds, whether or not
/// the caller is still there.
class Check : public std::enable_shared_from_this<Check> {
 public:
  /// Copies what it needs. The route must have a watch.
  Check(Supervisor& supervisor, std::size_t index, const Route& route, const Inputs& inputs,
        const RunOptions& options);

  /// Sets the CPU to work.
  void begin();
  /// False if the CPU has not finished by then. Throws bad_input if it has refused the call.
  [[nodiscard]] bool awaits_cpu(const RunOptions& options, Clock::time_point limit) const;

  struct Result {
    /// Unset if the answer is right, could not be compared, or is still being compared.
    std::optional<decide::Answer> better;
    /// Set if the candidate has lost its place.
    std::optional<decide::Verdict> loss;
  };
  /// After `begin`. Waits until the limit, and beyond it if the answers are seen to differ.
  /// Throws bad_input if the CPU refuses the call, even though the candidate made numbers of it.
  [[nodiscard]] Result finish(const Outputs& answer, const RunOptions& options,
                              Clock::time_point limit);

  /// Instead of those: does it all in the background, and tells the sampler what that cost.
  void sample(const Outputs& answer, Clock::time_point begun);

 private:
  struct Expected {
    decide::Answer answer;
    Cpu cpu;
  };
  [[nodiscard]] Expected ask(Cpu cpu);
  [[nodiscard]] Result compare(const Expected& expected);
  void put_off(const std::string& cause);

  Supervisor& supervisor_;
  const std::size_t index_;
  const int turn_;
  const std::shared_ptr<Watch> watch_;
  decide::Verdict verdict_;
  const Inputs inputs_;
  const RunOptions options_;

  std::shared_future<Expected> expected_;
  decide::Answer answer_;
  bool is_sample_ = false;
  std::atomic<bool> differs_ = false;
  /// After `watch_`, which has its count.
  Unattended unattended_;
};

}  // namespace ortwise::serve
