#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "decide/choice/selector.hpp"
#include "serve/live_check.hpp"

namespace ortwise::session {

[[nodiscard]] std::uint64_t next_session_serial();

/// Answers calls with the selected engine, and deals with it when it fails. Thread-safe.
class Server {
 public:
  /// The arguments are the Selector's, and the serial of the session that it belongs to.
  Server(const std::shared_ptr<const decide::Context>& context, const Options& options,
         const plans::Entry* planned, std::uint64_t serial);

  Outputs run(const Inputs& inputs, const RunOptions& options, engine::Lane* lane) {
    if (engine::Engine* engine = settled_.load(std::memory_order_acquire)) {
      return engine->run(inputs, options, lane);
    }
    return run_guarded(inputs, options, lane);
  }

  [[nodiscard]] Report report() const;

 private:
  /// One selected engine's time in service.
  struct Tenure {
    decide::Selected selected;
    /// Held through each call that is compared, so that no other slips by unchecked.
    std::mutex probation;
    std::atomic<bool> on_probation = false;
    LiveCheck live_check;
    /// Made-up inputs never end a probation, so each shape of them is compared only once.
    std::set<std::string> rehearsed_shapes;
    std::set<std::string> barred_shapes;
  };

  void start_next();
  Outputs run_guarded(const Inputs& inputs, const RunOptions& options, engine::Lane* lane);
  [[nodiscard]] bool must_avoid(const Tenure& tenure, const Inputs& inputs);
  Outputs recover(Tenure& tenure, const Error& failure, const Inputs& inputs,
                  const RunOptions& options);
  Outputs verified(Tenure& tenure, Outputs answer, const Inputs& inputs, const RunOptions& options);
  void replace(const Tenure& tenure, const Attempt& loss);
  [[nodiscard]] std::shared_ptr<engine::Engine> cpu();
  /// The same, but if it cannot be built, the error is still about the accelerator's failure.
  [[nodiscard]] std::shared_ptr<engine::Engine> stand_in(const Error& failure);
  void note(const std::string& text);
  void publish_report();

  Model model_;
  std::uint64_t serial_;
  std::recursive_mutex mutex_;
  decide::Selector selector_;
  Report report_;
  /// A copy under a lock of its own: `mutex_` is held through trials, and while waiting for a log
  /// sink, which may ask for the report.
  Report published_;
  mutable std::mutex published_mutex_;
  /// Null once every candidate is lost; `last_error_` then says why.
  std::shared_ptr<Tenure> tenure_;
  std::optional<Error> last_error_;
  /// Beside an accelerator, it exists only for a probation or after a failure.
  std::shared_ptr<engine::Engine> cpu_;
  /// Set once the CPU serves, as nothing can replace it.
  std::atomic<engine::Engine*> settled_ = nullptr;
};

}  // namespace ortwise::session
