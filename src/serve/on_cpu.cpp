#include "serve/on_cpu.hpp"

#include "model/inputs.hpp"
#include "serve/waiting.hpp"
#include "support/base/log.hpp"
#include "support/base/tensors.hpp"
#include "support/os/huge_pages.hpp"

namespace ortwise::serve {
namespace {

using decide::Answer;

struct CpuCheck {
  Inputs inputs;
  Answer answer;
  std::optional<Error> failure;
  bool is_real = true;
  bool is_doubted = false;
  std::atomic<bool> differs = false;
  Unattended unattended;
};

// Unset if the answer is right, or cannot be checked now.
std::optional<Answer> check(Supervisor& supervisor, const Candidate& served,
                            decide::Standing& standing, CpuCheck& call) {
  std::optional<Answer> right;
  std::optional<Error> refusal = call.failure;
  const auto put_off = [&](const char* why) {
    standing.put_off.count();
    if (call.differs && !refusal) {
      refusal = Error(ErrorCode::run_failed, "the optimised CPU's answer cannot be trusted", why,
                      "free some memory, and try again");
    }
    log(LogLevel::info, std::string("the CPU's answer could not be checked: ") + why);
  };
  // What loading the model has freed would otherwise stay beside the second copy.
  os::return_free_memory();
  try {
    right = supervisor.held().use([&](const Model& model) {
      return supervisor.cpu_judge().check(model, served,
                                          {call.inputs, call.failure ? nullptr : &call.answer,
                                           call.failure ? &*call.failure : nullptr, call.is_real,
                                           call.is_doubted, [&] { call.differs = true; }},
                                          decide::in_this_process(supervisor.stop_token()));
    });
  } catch (const Error& error) {
    error.code() == ErrorCode::bad_input ? void(refusal = error) : put_off(error.what());
  } catch (const std::bad_alloc& error) {
    put_off(error.what());
  }
  os::return_free_memory();
  if (standing.is_faulty()) supervisor.replace_faulty_cpu();
  if (!right && refusal) throw Error(*refusal);
  return right;
}

// `call` has all but the inputs. Unset if the CPU's own answer stands.
std::optional<Outputs> check_as_a_job(Supervisor& supervisor, const Cpu& cpu,
                                      const std::shared_ptr<CpuCheck>& call, const Inputs& inputs,
                                      const RunOptions& options) {
  call->inputs = clone(inputs);
  call->is_real = !options.synthetic;
  decide::Standing& standing = *cpu.standing;
  auto result = supervisor.as_a_job([&supervisor, &standing, served = cpu.engine->candidate(),
                                     call] { return check(supervisor, served, standing, *call); });
  // An answer that is known to differ is never handed out to save time.
  if (!arrives(result, options, end_of_patience(options)) && !call->differs && !call->failure) {
    call->unattended.begin(standing.unattended);
    return std::nullopt;
  }
  static_cast<void>(arrives(result, options, Clock::time_point::max()));
  if (standing.is_faulty()) supervisor.linger(options);
  auto right = result.get();
  return right ? std::optional(cpu.engine->make_outputs(std::move(*right))) : std::nullopt;
}

void expect_open_question(const Cpu& cpu, const Error& failure, const Inputs& inputs) {
  if (failure.code() != ErrorCode::bad_input) throw Error(failure);
  model::check_inputs(cpu.engine->model(), inputs);
  if (!cpu.standing->is_faulty() && cpu.standing->excuses(failure)) throw Error(failure);
}

}  // namespace

Outputs after_cpu_failure(Supervisor& supervisor, const Cpu& cpu, const Error& failure,
                          const Inputs& inputs, const RunOptions& options) {
  expect_open_question(cpu, failure, inputs);
  const auto call = std::make_shared<CpuCheck>();
  call->failure = failure;
  return check_as_a_job(supervisor, cpu, call, inputs, options).value();
}

Outputs run_on_cpu(Supervisor& supervisor, const Cpu& cpu, const Inputs& inputs,
                   const RunOptions& options, engine::Lane* lane) {
  decide::Standing& standing = *cpu.standing;
  Outputs answer;
  try {
    answer = cpu.engine->run(inputs, options, lane);
  } catch (const Error& failure) {
    return after_cpu_failure(supervisor, cpu, failure, inputs, options);
  }
  if (!standing.is_faulty() && (!standing.wants(inputs, options.synthetic) ||
                                standing.unattended > 0 || standing.put_off.skips())) {
    return answer;
  }
  const auto call = std::make_shared<CpuCheck>();
  call->answer = decide::copy_of(answer);
  return check_as_a_job(supervisor, cpu, call, inputs, options).value_or(answer);
}

Answer reference_answer(Supervisor& supervisor, const Cpu& cpu, const Inputs& inputs,
                        const RunOptions& options, bool is_doubted) {
  CpuCheck call{.inputs = inputs, .is_real = !options.synthetic, .is_doubted = is_doubted};
  decide::Standing& standing = *cpu.standing;
  try {
    call.answer = decide::in_main_memory(cpu.engine->run(inputs, options));
  } catch (const Error& failure) {
    expect_open_question(cpu, failure, inputs);
    call.failure = failure;
  }
  const bool is_due = call.failure || is_doubted || standing.is_faulty() ||
                      (standing.wants(inputs, options.synthetic) && !standing.put_off.skips());
  if (!is_due) return call.answer;
  return check(supervisor, cpu.engine->candidate(), standing, call).value_or(call.answer);
}

}  // namespace ortwise::serve
