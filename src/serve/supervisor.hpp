#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "decide/choice/chooser.hpp"
#include "serve/jobs.hpp"
#include "serve/table.hpp"

namespace ortwise::serve {

/// Owns a session's routing table, and every slow thing after open: trials, and loading engines.
/// Calls read the table and tell the supervisor what they meet; only it publishes a new one.
///
/// Its lock is held for copying a table and never for more, so a call waits only where it asks to.
/// It belongs to one process. Thread-safe.
class Supervisor {
 public:
  /// Chooses and builds the first engine, on this thread. Throws what `Session::open` does.
  Supervisor(const Model& model, const Options& options) : Supervisor(model, options, nullptr) {}
  /// For a forked child: the same session anew, without the parent's engines or work.
  [[nodiscard]] static Supervisor after_fork(const Supervisor& inherited);

  /// Set once the reference serves every call, as nothing can then replace it.
  [[nodiscard]] engine::Engine* settled() const { return settled_.load(std::memory_order_acquire); }
  [[nodiscard]] std::shared_ptr<const Table> table() const;
  /// The route for these inputs' shapes.
  [[nodiscard]] std::size_t route_for(const Inputs& inputs) const;
  /// Of the route that had the latest call.
  [[nodiscard]] Report report() const;
  void note_call(std::size_t route);

  [[nodiscard]] const Model& model() const { return context_.model; }
  /// Whether the CPU may answer in an accelerator's place.
  [[nodiscard]] bool allows_cpu() const { return allows_cpu_; }

  // What a call waits for. These throw if it is cancelled or its deadline passes.

  /// The reference's engine, which is loaded if need be. Throws if it cannot be.
  [[nodiscard]] std::shared_ptr<engine::Engine> cpu(const RunOptions& call);
  /// Until the route is no longer being built.
  void await(std::size_t route, const RunOptions& call);

  // What a call tells. Where that starts work on the route, this one call, unless it has a
  // deadline, waits a short while for it, so that a program which makes a call and then reads the
  // report sees the outcome.

  /// A call has come for a route that has no engine, and nobody at work on one.
  void open(std::size_t route, int turn, const RunOptions& call);
  /// A failure has left the engine unsound. Nobody waits for the new one.
  void renew(std::size_t route, const engine::Engine& spoilt);
  /// The candidate of that turn has failed on shapes that the CPU can run.
  void failed(std::size_t route, int turn, const std::string& shapes, const Error& failure,
              const RunOptions& call);
  /// A call has been compared, and this is the verdict after it.
  void compared(std::size_t route, int turn, const decide::Verdict& verdict,
                const std::string& shapes, const RunOptions& call);
  void note(std::size_t route, const std::string& text);

 private:
  using Clock = std::chrono::steady_clock;

  Supervisor(const Model& model, const Options& options,
             std::shared_ptr<const model::HeldModel> held);

  void publish(const std::function<void(Table&)>& change);
  /// The same for one route, unless that turn is over.
  void amend(std::size_t route, int turn, const std::function<void(Route&)>& change);
  bool wait(const RunOptions& call, Clock::time_point limit, const std::function<bool()>& is_done);
  void linger(std::size_t route, const RunOptions& call);
  /// For a job. False if it is to end.
  bool sleep(Clock::duration time);
  /// On a thread of its own, or else on this one.
  void start(const std::function<void()>& job);

  [[nodiscard]] std::size_t first_route(const Options& options) const;
  void choose(std::size_t route, const Options& options);
  void choose_or_give_up(std::size_t route);
  void move_on(std::size_t route, int turn, const Attempt& loss, const RunOptions& call);
  void rebuild(std::size_t route);
  [[nodiscard]] std::shared_ptr<engine::Engine> build(const Model& model,
                                                      const Candidate& candidate);
  void load_cpu();
  void release_cpu_when_idle();
  void keep_cpu_on_standby();
  void set_standby(std::shared_ptr<engine::Engine> cpu);

  const decide::Context context_;
  const std::shared_ptr<const model::HeldModel> held_;
  const plans::Match match_;
  const Proposal proposal_;
  const bool allows_cpu_;
  const std::uint64_t serial_;
  /// One for each route, used only by the job that is building that route.
  std::vector<std::optional<decide::Chooser>> choosers_;

  mutable std::mutex mutex_;
  std::condition_variable_any published_;
  std::shared_ptr<const Table> table_;
  bool is_loading_cpu_ = false;
  std::optional<Error> cpu_error_;
  /// Only keeps `built_cpu_` alive.
  std::shared_ptr<engine::Engine> standby_;
  bool is_watching_cpu_ = false;

  std::atomic<bool> cpu_was_used_ = false;
  std::atomic<Clock::duration> cpu_idle_limit_{std::chrono::seconds(1)};
  std::atomic<engine::Engine*> settled_ = nullptr;
  std::atomic<std::size_t> latest_route_ = general_route;

  /// So that the reference is in memory once, however many need it.
  std::mutex building_cpu_;
  std::weak_ptr<engine::Engine> built_cpu_;

  /// Last, so that they end before what they use.
  Jobs jobs_;
};

}  // namespace ortwise::serve
