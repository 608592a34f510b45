#include "serve/call.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "engine/recipes.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::serve {
namespace {

using State = Route::State;

bool is_about_the_call(const Error& error) {
  return error.code() == ErrorCode::bad_input || error.code() == ErrorCode::cancelled ||
         error.code() == ErrorCode::deadline_exceeded;
}

bool is_empty(const Value& value) {
  return value.kind() == ValueKind::tensor ? value.tensor().size() == 0
                                           : std::ranges::all_of(value.items(), is_empty);
}

class Call {
 public:
  Call(Supervisor& supervisor, const Inputs& inputs, const RunOptions& options, engine::Lane* lane)
      : supervisor_(supervisor), inputs_(inputs), options_(options), lane_(lane) {}

  Outputs run() {
    const std::size_t own = supervisor_.route_for(inputs_);
    while (true) {
      table_ = supervisor_.table();
      index_ = own;
      // The general route takes a hot shape until its own engine is ready, and if that is lost.
      const bool general_serves = table_->routes[general_route].state == State::serving;
      if (route().state == State::lost || (route().state == State::building && general_serves)) {
        index_ = general_route;
      }
      if (auto outputs = route().engine ? on_engine() : without_engine())
        return std::move(*outputs);
    }
  }

 private:
  [[nodiscard]] const Route& route() const { return table_->routes[index_]; }

  // Lets go of the table, whose engines must not stay in memory while their successors load.
  // Gives the route's turn.
  int leave_table() { return std::exchange(table_, nullptr)->routes[index_].turn; }

  // Like `on_engine`, it gives nothing if the call has to look at the table again.
  std::optional<Outputs> without_engine() {
    const State state = route().state;
    const bool has_served = route().turn > 0;
    if (state == State::lost && (route().loss || has_waited_)) throw Error(*route().error);
    const int turn = leave_table();
    if (state != State::building) {
      supervisor_.open(index_, turn, options_);
    } else if (const auto cpu = has_served ? stand_in() : nullptr) {
      return cpu->run(inputs_, options_);
    } else {
      supervisor_.await(index_, options_);
    }
    has_waited_ = index_ == general_route;
    return std::nullopt;
  }

  // Null if the CPU may not answer, or cannot.
  std::shared_ptr<engine::Engine> stand_in() {
    try {
      return supervisor_.allows_cpu() ? supervisor_.cpu(options_) : nullptr;
    } catch (const Error& error) {
      if (is_about_the_call(error)) throw;
      return nullptr;
    }
  }

  std::optional<Outputs> on_engine() {
    supervisor_.note_call(index_);
    if (is_for_the_cpu()) return supervisor_.cpu(options_)->run(inputs_, options_);
    engine::Engine& engine = *route().engine;
    Outputs answer;
    try {
      answer = engine.run(inputs_, options_, lane_, alone_);
    } catch (const engine::Spoilt&) {
      supervisor_.renew(index_, engine);
      alone_ = true;
      return std::nullopt;
    } catch (const Error& failure) {
      if (engine.is_spoilt()) supervisor_.renew(index_, engine);
      const bool is_reference = engine.traits().is_reference;
      if (failure.code() != ErrorCode::run_failed || !supervisor_.allows_cpu() || is_reference)
        throw;
      return recover(failure);
    }
    return is_to_be_compared(answer) ? compared(std::move(answer)) : answer;
  }

  bool is_for_the_cpu() {
    const Route& serving = route();
    std::string why;
    if (serving.engine->traits().crashes_on_empty_tensors && decide::has_empty_tensor(inputs_)) {
      why =
          "calls with an empty tensor run on the CPU, as they can crash " + serving.report.provider;
    } else if (engine::feeds_frozen_weight(supervisor_.model(), serving.candidate.recipe,
                                           inputs_)) {
      why = "calls that override a weight run on the CPU without the recipe, which has frozen it";
    } else {
      return !serving.cpu_shapes.empty() && serving.cpu_shapes.contains(shapes_text(inputs_));
    }
    if (std::ranges::count(serving.notes, why) == 0) supervisor_.note(index_, why);
    return true;
  }

  Outputs recover(const Error& failure) {
    const int turn = leave_table();
    std::shared_ptr<engine::Engine> cpu;
    try {
      cpu = supervisor_.cpu(options_);
    } catch (const Error& error) {
      if (is_about_the_call(error)) throw;
      throw Error(failure.code(), failure.message(),
                  fmt::format("{}; the CPU cannot take over: {}", failure.cause(), error.cause()),
                  error.remedy());
    }
    // If this throws too, the input is at fault and the accelerator keeps its place.
    Outputs answer = cpu->run(inputs_, options_);
    supervisor_.failed(index_, turn, shapes_text(inputs_), failure, options_);
    return answer;
  }

  // On probation each call compares its own answer, so none waits for another's, or slips past it.
  bool is_to_be_compared(const Outputs& answer) {
    Probation* probation = route().probation.get();
    if (probation == nullptr) return false;
    if (options_.synthetic &&
        (route().rehearsed_shapes.contains(shapes_text(inputs_)) ||
         decide::is_past_generated_inputs(route().candidate, route().verdict))) {
      return false;
    }
    if (probation->uncompared.skips()) return false;
    is_empty_ = std::ranges::all_of(*TensorAccess::values(answer), is_empty);
    return !(is_empty_ && probation->empty.skips());
  }

  Outputs compared(Outputs answer) {
    Probation& probation = *route().probation;
    Outputs expected;
    decide::Verdict verdict;
    const auto put_off = [&](const std::string& cause) {
      probation.uncompared.count();
      if (!probation.uncompared.has_begun()) {
        supervisor_.note(index_,
                         "a call could not be compared with the CPU, so later ones are: " + cause);
      }
      return answer;
    };
    try {
      expected = supervisor_.cpu(options_)->run(inputs_, options_);
      verdict = probation.judge.judge(route().candidate, route().verdict,
                                      {inputs_, answer, expected, !options_.synthetic});
    } catch (const Error& error) {
      // What the CPU refuses is bad input, even if the accelerator made numbers of it.
      if (is_about_the_call(error)) throw;
      return put_off(error.cause());
    } catch (const std::bad_alloc&) {
      return put_off("memory ran out");
    }
    if (is_empty_) probation.empty.count();
    const std::string name = route().report.provider;
    supervisor_.compared(index_, leave_table(), verdict, shapes_text(inputs_), options_);
    if (verdict.outcome == Outcome::used) return answer;
    if (supervisor_.allows_cpu()) return expected;
    throw Error(ErrorCode::provider_failed, name + " gave a wrong answer", verdict.reason,
                verdict.remedy);
  }

  Supervisor& supervisor_;
  const Inputs& inputs_;
  const RunOptions& options_;
  engine::Lane* lane_;

  std::shared_ptr<const Table> table_;
  std::size_t index_ = general_route;
  /// For the general route, whose error is then this call's.
  bool has_waited_ = false;
  /// Another call's failure has cost it one try already.
  bool alone_ = false;
  bool is_empty_ = false;
};

}  // namespace

Outputs run_by_table(Supervisor& supervisor, const Inputs& inputs, const RunOptions& options,
                     engine::Lane* lane) {
  return Call(supervisor, inputs, options, lane).run();
}

}  // namespace ortwise::serve
