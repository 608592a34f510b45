#include "serve/supervisor.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <ortwise/session.hpp>

#include "engine/specialise.hpp"
#include "machine/host/identity.hpp"
#include "machine/providers/catalogue.hpp"
#include "model/inputs.hpp"
#include "support/base/fork.hpp"
#include "support/base/log.hpp"
#include "support/base/phrases.hpp"
#include "support/base/text.hpp"
#include "support/os/huge_pages.hpp"

namespace ortwise::serve {
namespace {

using State = Route::State;

constexpr std::size_t failures_allowed = 3;
constexpr auto short_while = std::chrono::seconds(5);

// The latest session's provider. An older session that changes its own does not count.
class Latest {
 public:
  std::uint64_t next_serial() { return ++issued_; }

  void set(std::uint64_t serial, const providers::ProviderSpec& spec) {
    const ForkFence fence;
    const std::scoped_lock lock(mutex_);
    if (serial < serial_) return;
    serial_ = serial;
    spec_ = &spec;
  }

  std::string label() {
    const ForkFence fence;
    const std::scoped_lock lock(mutex_);
    return (spec_ != nullptr ? *spec_ : providers::cpu()).label;
  }

 private:
  std::atomic<std::uint64_t> issued_ = 0;
  std::mutex mutex_;
  std::uint64_t serial_ = 0;
  const providers::ProviderSpec* spec_ = nullptr;
} latest;

// Nothing may leave a job's thread, and its callers want a cause and a remedy.
std::optional<Error> failure_of(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return Error(ErrorCode::run_failed, "cannot load the model", error.what(),
                 "free some memory, and try again");
  }
}

// Whether the next call is likely to want the CPU, though none has lately.
bool will_need_cpu(const Table& table) {
  return std::ranges::any_of(table.routes, [&](const Route& route) {
    return route.engine == table.cpu.engine || route.state == State::building ||
           !route.cpu_shapes.empty() ||
           (route.watch && route.verdict.checks_left > 0 && !route.watch->dull.has_begun());
  });
}

}  // namespace

Supervisor::Supervisor(const Model& model, const Options& options,
                       std::shared_ptr<const model::HeldModel> held)
    : context_(model, options),
      held_(held ? std::move(held) : std::make_shared<model::HeldModel>(model, context_.cache)),
      match_(context_.find_plan()),
      proposal_(context_.proposal()),
      allows_cpu_(decide::allows_cpu(context_, proposal_)),
      serial_(latest.next_serial()),
      choosers_(1 + (match_.plan ? match_.plan->hot.size() : 0)),
      table_(std::make_shared<Table>(Table{std::vector<Route>(choosers_.size())})) {
  if (!match_.why_not.empty()) log_once(LogLevel::warning, match_.why_not, match_.why_not);
  if (context_.request.tune == Tuning::background) {
    self_tuning_.emplace(*this, match_.plan);
    if (starts_slowly() && start_on_the_cpu(options)) return;
  }
  latest_route_ = first_route(options);
  choose(latest_route_, options);
}

// It reads only what never changes, and so needs no lock of the parent's.
Supervisor Supervisor::after_fork(const Supervisor& inherited) {
  try {
    expect_clean_fork();
    return {inherited.held_->loadable(), inherited.context_.options, inherited.held_};
  } catch (const Error& error) {
    throw Error(error.code(),
                fmt::format("cannot open {} again in this forked process: {}",
                            inherited.model().impl().display_name, error.message()),
                error.cause(), error.remedy());
  }
}

std::shared_ptr<const Table> Supervisor::table() const {
  const std::scoped_lock lock(mutex_);
  return table_;
}

std::size_t Supervisor::route_for(const Inputs& inputs) const {
  for (std::size_t route = 1; route < choosers_.size(); ++route) {
    if (engine::accepts(match_.plan->hot[route - 1].candidate, inputs)) return route;
  }
  return general_route;
}

// A caller who shows a hot shape may never need the general engine.
std::size_t Supervisor::first_route(const Options& options) const {
  if (choosers_.size() == 1 || (options.samples.empty() && options.shapes.empty())) {
    return general_route;
  }
  const Inputs given = options.samples.empty() ? Inputs() : options.samples.front();
  return route_for(model::complete_inputs(model(), given, {.shapes = options.shapes}).inputs);
}

Report Supervisor::report() const {
  const std::size_t index = latest_route_;
  const auto now = table();
  const Route& route = now->routes[index];
  Report report = route.report;
  // Until its successor is ready, the report is that of the candidate that was lost.
  if (route.state == State::building && route.loss && route.standing == nullptr &&
      !report.attempts.empty()) {
    report.attempts.back() = *route.loss;
  }
  Verification& check = report.verification;
  if (route.standing != nullptr) route.standing->describe(check);
  if (route.watch) {
    check.calls = route.verdict.coverage.calls();
    check.kinds = route.verdict.coverage.kinds();
    check.sampled = route.watch->sampled;
    check.guarded = route.watch->guarded;
  }
  report.notes.insert(report.notes.end(), route.notes.begin(), route.notes.end());
  if (!match_.why_not.empty() && report.source != Source::plan)
    report.notes.push_back(match_.why_not);
  if (self_tuning_) {
    if (std::string status = self_tuning_->status(); !status.empty())
      report.notes.push_back(std::move(status));
  }
  return report;
}

// Written only on a change, so that callers on many cores do not fight over it.
void Supervisor::note_call(std::size_t route) {
  if (latest_route_.load(std::memory_order_relaxed) != route) latest_route_ = route;
}

void Supervisor::publish(const std::function<void(Table&)>& change) {
  // Outlives the lock, as it may be the last to hold an engine, whose release is slow.
  std::shared_ptr<const Table> old;
  std::unique_lock lock(mutex_);
  const auto next = std::make_shared<Table>(*table_);
  change(*next);
  old = std::exchange(table_, next);
  const bool watches =
      next->cpu.engine && !will_need_cpu(*next) && !std::exchange(is_watching_cpu_, true);
  lock.unlock();
  published_.notify_all();
  // Without a thread, the CPU's engine simply stays.
  if (watches) static_cast<void>(jobs_.start([this] { release_cpu_when_idle(); }));
}

void Supervisor::amend(std::size_t route, int turn, const std::function<void(Route&)>& change) {
  publish([&](Table& table) {
    if (table.routes[route].turn == turn && !table.routes[route].loss) change(table.routes[route]);
  });
}

bool Supervisor::wait(const RunOptions& call, Clock::time_point limit,
                      const std::function<bool()>& is_done) {
  std::unique_lock lock(mutex_);
  return published_.wait_until(lock, call.stop, std::min(limit, call.deadline.value_or(limit)),
                               is_done);
}

void Supervisor::await(std::size_t route, const RunOptions& call) {
  const auto is_built = [&] { return table_->routes[route].state != State::building; };
  while (!wait(call, Clock::now() + short_while, is_built)) engine::expect_wanted(call);
}

void Supervisor::linger(std::size_t route, const RunOptions& call) {
  if (call.deadline || is_standing_in_) return;
  wait(call, Clock::now() + short_while,
       [&] { return table_->routes[route].state != State::building; });
}

void Supervisor::linger(const RunOptions& call) {
  for (std::size_t route = 0; route < choosers_.size(); ++route) linger(route, call);
}

void Supervisor::start(const std::function<void()>& job) {
  if (!jobs_.start(job)) job();
}

std::shared_ptr<engine::Engine> Supervisor::build(const Model& model, const Candidate& candidate) {
  const auto make = [&] {
    return std::make_shared<engine::Engine>(model, candidate, context_.cache);
  };
  if (candidate != cpu_judge().best(context_.cpu)) {
    await_first_call();
    return make();
  }
  const std::scoped_lock lock(building_cpu_);
  auto engine = built_cpu_.lock();
  if (!engine || engine->candidate() != candidate) built_cpu_ = engine = make();
  return engine;
}

void Supervisor::choose(std::size_t route, const Options& options) {
  std::optional<decide::Chooser>& chooser = choosers_[route];
  if (!chooser) {
    const plans::Entry* planned = nullptr;
    if (match_.plan)
      planned = route == general_route ? &match_.plan->general : &match_.plan->hot[route - 1];
    chooser.emplace(context_, proposal_, planned);
  }
  const Route before = table()->routes[route];
  if (before.loss) chooser->drop(before.candidate, before.verdict, *before.loss);
  const decide::Chosen chosen = held_->use([&](const Model& model) {
    return chooser->next(model, options, std::bind_front(&Supervisor::build, this));
  });
  const bool is_cpu = chosen.engine->traits().is_reference;
  if (before.loss && before.standing != nullptr) {
    log(LogLevel::warning,
        fmt::format("on {}, {}", model().impl().display_name, before.loss->reason));
  } else if (before.loss) {
    log(LogLevel::warning,
        fmt::format("{} has moved from {}{} to {}: {}", model().impl().display_name,
                    before.loss->provider, before.candidate.recipe.empty() ? "" : " with a recipe",
                    chooser->report().provider == before.loss->provider && !is_cpu
                        ? "a mended form of it"
                        : chooser->report().provider,
                    before.loss->reason));
  }
  install(route, chosen, Report(chooser->report()));
}

void Supervisor::install(std::size_t route, const decide::Chosen& chosen, const Report& report,
                         const std::function<bool(const Route&)>& is_wanted) {
  const bool is_cpu = chosen.engine->traits().is_reference;
  const decide::Verdict& verdict = chosen.verdict;
  std::shared_ptr<Watch> watch;
  if (!is_cpu && context_.options.verify &&
      (verdict.checks_left > 0 || verdict.verification.basis)) {
    watch = std::make_shared<Watch>(*held_, chosen.candidate, context_.options, stop_token());
  }
  decide::Standing* standing = is_cpu ? &cpu_judge().standing(chosen.candidate) : nullptr;
  Cpu cpu;
  // So that the first call need not wait for it. If it fails, that call tries again.
  if (watch && verdict.checks_left > 0) {
    failure_of([&] { cpu = build_cpu(); });
  }
  const std::string variant = host::Identity(chosen.candidate, context_.cache).variant();
  latest.set(serial_, providers::spec_of(chosen.candidate.providers.front()));
  publish([&](Table& table) {
    Route& next = table.routes[route];
    if (is_wanted && !is_wanted(next)) return;
    next = {.state = State::serving,
            .engine = chosen.engine,
            .turn = next.turn + 1,
            .candidate = chosen.candidate,
            .variant = variant,
            .verdict = chosen.verdict,
            .standing = standing,
            .watch = watch,
            .rehearsed = verdict.coverage,
            .report = report,
            .notes = next.notes};
    if (cpu.engine) table.cpu = cpu;
  });
  if (chosen.engine->traits().spoilt_by_failure) {
    static_cast<void>(jobs_.start([this] { keep_cpu_on_standby(); }));
  }
}

void Supervisor::choose_or_give_up(std::size_t route, std::vector<Inputs> samples) {
  Options options = context_.options;
  options.samples = std::move(samples);
  options.stop = jobs_.stop_token();
  if (const auto witness = table()->routes[route].witness) options.samples = {*witness};
  const auto error = failure_of([&] { choose(route, options); });
  if (!error) return;
  log(route == general_route ? LogLevel::info : LogLevel::warning, error->what());
  publish([&](Table& table) {
    Route& lost = table.routes[route];
    lost.state = State::lost;
    lost.error = error;
    lost.watch.reset();
    lost.witness.reset();
    lost.report.attempts = choosers_[route]->report().attempts;
    lost.report.verification = {.note = "no provider is left"};
    // One that has never served is tried again from the start.
    if (lost.turn == 0) choosers_[route].reset();
  });
}

void Supervisor::open(std::size_t route, int turn, const RunOptions& call) {
  bool is_first = false;
  amend(route, turn, [&](Route& idle) {
    is_first = idle.state == State::unopened || idle.state == State::lost;
    if (is_first) idle.state = State::building;
  });
  if (!is_first) return;
  start([this, route, turn] { turn == 0 ? choose_or_give_up(route) : rebuild(route); });
  linger(route, call);
}

void Supervisor::renew(std::size_t route, const engine::Engine& spoilt) {
  bool is_first = false;
  publish([&](Table& table) {
    Route& serving = table.routes[route];
    is_first = serving.engine.get() == &spoilt;
    if (!is_first) return;
    serving.state = State::building;
    serving.engine.reset();
  });
  if (is_first) start([this, route] { rebuild(route); });
}

void Supervisor::rebuild(std::size_t route) {
  const Route before = table()->routes[route];
  std::shared_ptr<engine::Engine> engine;
  const auto error = failure_of([&] {
    engine = held_->use([&](const Model& model) { return build(model, before.candidate); });
    if (host::Identity(before.candidate, context_.cache).variant() == before.variant) return;
    throw Error(ErrorCode::bad_model, "cannot use the variant", "its variant has changed",
                "tune again");
  });
  os::return_free_memory();
  bool is_lost = false;
  publish([&](Table& table) {
    Route& next = table.routes[route];
    if (error && !next.loss && allows_cpu_) {
      next.loss = {next.report.provider, Outcome::failed,
                   "it cannot be loaded again, as it must after a failed call: " + error->cause(),
                   error->remedy()};
    }
    // A call that has found it wanting meanwhile has left the move to this job.
    is_lost = next.loss.has_value();
    if (is_lost) return;
    // With no CPU to move to, a cause that may pass must not end the session.
    next.state = error ? State::lost : State::serving;
    next.engine = error ? nullptr : engine;
    if (!error) return;
    next.error = Error(ErrorCode::run_failed,
                       fmt::format("{} cannot load {} again, as it must after a failed call",
                                   next.report.provider, model().impl().display_name),
                       error->cause(), "make the call again, or open the model again");
  });
  engine.reset();
  if (is_lost) choose_or_give_up(route);
}

void Supervisor::failed(std::size_t route, int turn, const std::string& shapes,
                        const Error& failure, const RunOptions& call) {
  std::string name;
  std::string text;
  std::size_t failures = 0;
  bool has_one_shape = model().info().static_shapes;
  amend(route, turn, [&](Route& serving) {
    if (!serving.cpu_shapes.insert(shapes).second) return;
    name = serving.report.provider;
    text = fmt::format("{} failed on {}, which now runs on the CPU: {}", name, brief_shapes(shapes),
                       failure.cause());
    add_once(serving.notes, text);
    failures = serving.cpu_shapes.size();
    has_one_shape |= !serving.candidate.shapes.empty();
  });
  if (failures == 0) return;
  log(LogLevel::info, text);
  if (failures < failures_allowed && !has_one_shape) return;
  move_on(route, turn,
          {name, Outcome::failed,
           fmt::format("it failed on {} that the CPU can run, last with: {}",
                       count_of(failures, "call"), failure.cause()),
           "check its device and driver, or use another provider for this model"});
  linger(route, call);
}

void Supervisor::compared(std::size_t route, int turn, const decide::Verdict& verdict,
                          const Inputs& inputs) {
  if (verdict.outcome != Outcome::used) {
    const std::string name = table()->routes[route].report.provider;
    return move_on(route, turn, {name, verdict.outcome, verdict.reason, verdict.remedy}, &inputs);
  }
  amend(route, turn, [&](Route& serving) {
    // Calls that were compared side by side count as one.
    const decide::Verdict before = serving.verdict;
    if (verdict.checks_left <= before.checks_left) serving.verdict = verdict;
    serving.verdict.verification.error =
        std::max(verdict.verification.error, before.verification.error);
    serving.verdict.coverage.merge(before.coverage);
    serving.verdict.coverage.merge(verdict.coverage);
    serving.rehearsed.merge(serving.verdict.coverage);
    serving.rehearsed.add(model(), inputs);
    serving.report.verification = serving.verdict.verification;
  });
}

void Supervisor::rehearse(std::size_t route, int turn, const Inputs& inputs) {
  amend(route, turn, [&](Route& serving) { serving.rehearsed.add(model(), inputs); });
}

void Supervisor::replace_faulty_cpu() {
  publish([&](Table& table) {
    const Cpu* cpu = settled();
    if (cpu != nullptr && cpu->standing->is_faulty()) settled_ = nullptr;
    if (table.cpu.engine && table.cpu.standing->is_faulty()) table.cpu = {};
  });
  set_standby(nullptr);
  for (std::size_t index = 0; index < choosers_.size(); ++index) {
    const Route route = table()->routes[index];
    std::vector<Attempt> faults;
    if (route.standing != nullptr) static_cast<void>(cpu_judge().best(route.candidate, &faults));
    if (!faults.empty()) move_on(index, route.turn, faults.front());
  }
}

void Supervisor::settle(const Cpu& cpu) {
  // That would keep the engine for good, and calls from seeing its successor.
  if (choosers_.size() > 1 || settled() != nullptr || (self_tuning_ && self_tuning_->is_active()))
    return;
  const std::scoped_lock lock(mutex_);
  if (settled() == nullptr && !cpu.standing->is_faulty() &&
      table_->routes[general_route].engine == cpu.engine)
    settled_ = &settled_ones_.emplace_back(cpu);
}

void Supervisor::note(std::size_t route, const std::string& text) {
  publish([&](Table& table) { add_once(table.routes[route].notes, text); });
}

void Supervisor::move_on(std::size_t route, int turn, const Attempt& loss, const Inputs* witness) {
  std::optional<State> before;
  std::weak_ptr<engine::Engine> on_device;
  amend(route, turn, [&](Route& serving) {
    before = std::exchange(serving.state, State::building);
    if (serving.engine && !serving.engine->traits().is_on_cpu) on_device = serving.engine;
    serving.engine.reset();
    serving.watch.reset();
    serving.loss = loss;
    if (witness != nullptr) serving.witness = *witness;
  });
  if (before != State::serving) return;
  start([this, route, on_device] {
    // The next one's trial needs the room, which calls that are under way still hold.
    for (int tries = 0; tries < 200 && !on_device.expired(); ++tries)
      sleep(std::chrono::milliseconds(10));
    choose_or_give_up(route);
  });
}

Cpu Supervisor::cpu(const RunOptions& call) {
  std::unique_lock lock(mutex_);
  while (!table_->cpu.engine) {
    const bool is_first = !std::exchange(is_loading_cpu_, true);
    lock.unlock();
    if (is_first) start([this] { load_cpu(); });
    const auto is_loaded = [this] { return !is_loading_cpu_; };
    while (!wait(call, Clock::now() + short_while, is_loaded)) engine::expect_wanted(call);
    lock.lock();
    if (!table_->cpu.engine && cpu_error_) throw Error(*cpu_error_);
  }
  cpu_was_used_ = true;
  return table_->cpu;
}

Cpu Supervisor::cpu_for_a_moment() {
  const Cpu loaded = table()->cpu;
  return loaded.engine ? loaded : build_cpu();
}

Cpu Supervisor::build_cpu() {
  Cpu cpu;
  held_->use([&](const Model& model) {
    cpu.standing = &cpu_judge().standing(cpu_judge().load(
        model, context_.cpu, [&](const Candidate& form) { cpu.engine = build(model, form); }));
  });
  return cpu;
}

void Supervisor::load_cpu() {
  Cpu cpu;
  const auto error = failure_of([&] { cpu = build_cpu(); });
  publish([&](Table& table) {
    table.cpu = error ? Cpu() : cpu;
    cpu_error_ = error;
    is_loading_cpu_ = false;
  });
}

// It is a second copy of the model. If it keeps being wanted back, it stays ever longer.
void Supervisor::release_cpu_when_idle() {
  std::weak_ptr<engine::Engine> released;
  for (bool is_done = false; !is_done;) {
    cpu_was_used_ = false;
    if (!sleep(cpu_idle_limit_)) return;
    set_standby(nullptr);
    publish([&](Table& table) {
      is_done = !cpu_was_used_ || will_need_cpu(table);
      is_watching_cpu_ = !is_done;
      if (!is_done || will_need_cpu(table)) return;
      released = std::exchange(table.cpu, {}).engine;
      cpu_idle_limit_ = 2 * cpu_idle_limit_.load();
    });
  }
  // Calls that are under way may still hold it.
  for (int tries = 0; tries < 500 && !released.expired(); ++tries) {
    if (!sleep(std::chrono::milliseconds(20))) return;
  }
  for (const Route& route : std::vector(table()->routes)) {
    if (route.watch) route.watch->judge.rest();
  }
  os::return_free_memory();
  keep_cpu_on_standby();
}

bool Supervisor::sleep(Clock::duration time) {
  const std::stop_token stop = jobs_.stop_token();
  wait({.stop = stop}, Clock::now() + time, [] { return false; });
  return !stop.stop_requested();
}

// Where one failed call takes an engine out of service, the other callers need a stand-in at once.
// Loaded from the store, the CPU's weights are mapped, and take no memory until it runs.
void Supervisor::keep_cpu_on_standby() {
  const auto is_needed = [](const Table& now) {
    return !now.cpu.engine && std::ranges::any_of(now.routes, [](const Route& route) {
      return route.engine && route.engine->traits().spoilt_by_failure;
    });
  };
  failure_of([&] {
    const Candidate best = cpu_judge().best(context_.cpu);
    if (!allows_cpu_ || !is_needed(*table()) || jobs_.stop_token().stop_requested() ||
        !engine::is_stored(model(), best, context_.cache)) {
      return;
    }
    if (auto cpu = build(model(), best); cpu->warm()) set_standby(std::move(cpu));
  });
}

void Supervisor::set_standby(std::shared_ptr<engine::Engine> cpu) {
  const std::scoped_lock lock(mutex_);
  standby_.swap(cpu);
}

}  // namespace ortwise::serve

std::string ortwise::active_provider() { return serve::latest.label(); }
