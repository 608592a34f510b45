#include "serve/server.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <ortwise/session.hpp>

#include "engine/recipes.hpp"
#include "machine/providers/catalogue.hpp"
#include "model/model.hpp"
#include "support/base/fork.hpp"
#include "support/base/log.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::session {
namespace {

constexpr std::size_t failures_allowed = 3;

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

const std::string& name_of(const decide::Selected& selected) {
  return selected.candidate.providers.front().name;
}

}  // namespace

std::uint64_t next_session_serial() { return latest.next_serial(); }

Server::Server(const std::shared_ptr<const decide::Context>& context, const Options& options,
               const plans::Entry* planned, std::uint64_t serial)
    : model_(context->model), serial_(serial), selector_(context, options, planned) {
  start_next();
}

Report Server::report() const {
  const std::scoped_lock lock(published_mutex_);
  return published_;
}

void Server::publish_report() {
  const std::scoped_lock lock(published_mutex_);
  published_ = report_;
}

void Server::start_next() {
  auto tenure = std::make_shared<Tenure>();
  tenure->selected = selector_.next(report_);
  tenure->on_probation = tenure->selected.verdict.checks_left > 0;
  tenure_ = std::move(tenure);
  publish_report();
  engine::Engine& engine = *tenure_->selected.engine;
  latest.set(serial_, providers::spec_of(engine.candidate().providers.front()));
  if (engine.traits().is_reference) {
    cpu_ = tenure_->selected.engine;
    settled_.store(&engine, std::memory_order_release);
  }
  try {
    // Now, because the caller may delete or replace the model's file once it is open.
    if (tenure_->on_probation) static_cast<void>(cpu());
  } catch (const Error& error) {
    log(LogLevel::debug, error.what());
  }
}

std::shared_ptr<engine::Engine> Server::cpu() {
  const std::scoped_lock lock(mutex_);
  if (!cpu_) cpu_ = selector_.engine_for(selector_.cpu());
  return cpu_;
}

std::shared_ptr<engine::Engine> Server::stand_in(const Error& failure) {
  try {
    return cpu();
  } catch (const Error& error) {
    throw Error(failure.code(), failure.message(),
                fmt::format("{}; the CPU cannot take over: {}", failure.cause(), error.cause()),
                error.remedy());
  }
}

void Server::note(const std::string& text) {
  if (std::ranges::count(report_.notes, text) > 0) return;
  report_.notes.push_back(text);
  publish_report();
}

Outputs Server::run_guarded(const Inputs& inputs, const RunOptions& options, engine::Lane* lane) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Tenure> tenure = tenure_;
  if (!tenure) throw Error(*last_error_);
  const bool avoid = must_avoid(*tenure, inputs);
  lock.unlock();
  if (avoid) return cpu()->run(inputs, options);

  std::unique_lock<std::mutex> probation;
  if (tenure->on_probation) {
    probation = std::unique_lock(tenure->probation);
    const bool rejected = tenure->selected.verdict.outcome != Outcome::used;
    const bool rehearsed =
        options.synthetic && tenure->rehearsed_shapes.contains(shapes_text(inputs));
    if (rejected || rehearsed || !tenure->on_probation) probation.unlock();
    if (rejected) return run(inputs, options, lane);
  }
  Outputs answer;
  try {
    answer = tenure->selected.engine->run(inputs, options, lane);
  } catch (const Error& failure) {
    if (failure.code() != ErrorCode::run_failed || !selector_.allows_cpu()) throw;
    return recover(*tenure, failure, inputs, options);
  }
  return probation ? verified(*tenure, std::move(answer), inputs, options) : answer;
}

bool Server::must_avoid(const Tenure& tenure, const Inputs& inputs) {
  if (tenure.selected.engine->traits().crashes_on_empty_tensors &&
      decide::has_empty_tensor(inputs)) {
    note(fmt::format("calls with an empty tensor run on the CPU, as they can crash {}",
                     name_of(tenure.selected)));
    return true;
  }
  if (engine::feeds_frozen_weight(model_, tenure.selected.candidate.recipe, inputs)) {
    note("calls that override a weight run on the CPU without the recipe, which has frozen it");
    return true;
  }
  return !tenure.barred_shapes.empty() && tenure.barred_shapes.contains(shapes_text(inputs));
}

Outputs Server::recover(Tenure& tenure, const Error& failure, const Inputs& inputs,
                        const RunOptions& options) {
  // If this throws too, the input is at fault and the accelerator keeps its place.
  Outputs answer = stand_in(failure)->run(inputs, options);
  const std::scoped_lock lock(mutex_);
  const std::string shapes = shapes_text(inputs);
  if (!tenure.barred_shapes.insert(shapes).second) return answer;
  const std::string& name = name_of(tenure.selected);
  const std::string text =
      fmt::format("{} failed on {}, which now runs on the CPU: {}", name, shapes, failure.cause());
  note(text);
  log(LogLevel::info, text);
  // With static shapes, barring one leaves the accelerator nothing to run.
  const std::size_t failures = tenure.barred_shapes.size();
  if (failures == failures_allowed || model_.info().static_shapes ||
      !tenure.selected.candidate.shapes.empty()) {
    replace(tenure, {name, Outcome::failed,
                     fmt::format("it failed on {} call{} that the CPU can run, last with: {}",
                                 failures, failures == 1 ? "" : "s", failure.cause()),
                     "check its device and driver, or use another provider for this model"});
  }
  return answer;
}

Outputs Server::verified(Tenure& tenure, Outputs answer, const Inputs& inputs,
                         const RunOptions& options) {
  const decide::Verdict& verdict = tenure.selected.verdict;
  Outputs expected;
  try {
    // What the CPU refuses is bad input, even if the accelerator made numbers of it.
    expected = cpu()->run(inputs, options);
    tenure.live_check.check(tenure.selected, selector_, inputs, answer, expected,
                            !options.synthetic);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::bad_input || error.code() == ErrorCode::cancelled ||
        error.code() == ErrorCode::deadline_exceeded) {
      throw;
    }
    const std::scoped_lock lock(mutex_);
    note(fmt::format("real calls could not be compared: {}: {}", error.message(), error.cause()));
    tenure.on_probation = false;
    return answer;
  }
  const std::scoped_lock lock(mutex_);
  if (verdict.outcome == Outcome::used) {
    if (tenure_.get() != &tenure) return answer;
    if (options.synthetic) tenure.rehearsed_shapes.insert(shapes_text(inputs));
    report_.verification = verdict.verification;
    publish_report();
    tenure.on_probation = verdict.checks_left > 0;
    if (!tenure.on_probation && tenure.barred_shapes.empty()) cpu_.reset();
    return answer;
  }
  const std::string& name = name_of(tenure.selected);
  replace(tenure, {name, verdict.outcome, verdict.reason, verdict.remedy});
  if (selector_.allows_cpu()) return expected;
  throw Error(ErrorCode::provider_failed, name + " gave a wrong answer", verdict.reason,
              verdict.remedy);
}

void Server::replace(const Tenure& tenure, const Attempt& loss) {
  if (tenure_.get() != &tenure) return;
  report_.attempts.back() = loss;
  selector_.dropped(tenure.selected, loss.outcome);
  const std::string from =
      loss.provider + (tenure.selected.candidate.recipe.empty() ? "" : " with a recipe");
  try {
    start_next();
    log(LogLevel::warning, fmt::format("{} has moved from {} to {}: {}", model_.impl().display_name,
                                       from, report_.provider, loss.reason));
  } catch (const Error& error) {
    tenure_.reset();
    last_error_ = error;
    report_.verification = {.note = "no provider is left"};
    publish_report();
  }
}

}  // namespace ortwise::session

std::string ortwise::active_provider() { return session::latest.label(); }
