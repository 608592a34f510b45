#include <fmt/core.h>

#include "doctor/model/checks.hpp"
#include "model/inputs.hpp"
#include "model/model.hpp"

namespace ortwise::doctor_checks::with_model {

// What the CPU cannot do is the model's fault, and says nothing of any accelerator. Only the
// caller's inputs are run, since a refusal of made-up ones proves nothing.
std::optional<Finding> check_on_cpu(const decide::Context& context, const Options& options) {
  const std::string& name = context.model.impl().display_name;
  bool generated = false;
  try {
    engine::RemoteEngine engine(options, 0);
    engine.open(context.model, context.cpu_judge->best(context.cpu), options.cache);
    for (const Inputs& given : options.samples) {
      const auto sample = model::complete_inputs(context.model, given, {.shapes = options.shapes});
      generated = !sample.generated.empty();
      engine.run(sample.inputs);
    }
    return std::nullopt;
  } catch (const Error& error) {
    Finding finding{.severity = Severity::error,
                    .code = "model-fails-on-cpu",
                    .summary = error.message(),
                    .evidence = {error.cause()},
                    .remedy = error.remedy()};
    if (generated) {
      finding.severity = Severity::warning;
      finding.remedy = "give every input with --input, since those that were generated may not fit";
    }
    return finding;
  } catch (const worker::Lost& lost) {
    // An accelerator may well manage what is too slow or too large for the CPU.
    const bool crashed = lost.why() == worker::Lost::Why::crashed;
    return Finding{
        .severity = crashed && !generated ? Severity::error : Severity::warning,
        .code = "model-fails-on-cpu",
        .summary = fmt::format("the CPU {} {}", crashed ? "crashes on" : "cannot finish", name),
        .evidence = {lost.what()},
        .remedy = crashed ? "check the model with onnx.checker, and try a newer runtime"
                          : "raise --compile-limit or --run-limit, or give a smaller input"};
  }
}

}  // namespace ortwise::doctor_checks::with_model
