#include <fmt/core.h>

#include "doctor/model/checks.hpp"

namespace ortwise::doctor_checks::with_model {

void check_speed(const Subject& subject, Findings& findings) {
  if (!subject.works() || !subject.is_slower()) return;
  const trial::Speed& speed = *subject.verdict.speed;
  findings.push_back(
      {.severity = speed.guessed_shapes ? Severity::info : subject.hindrance,
       .code = "slower-than-cpu",
       .provider = subject.token(),
       .summary =
           fmt::format("{} takes {:.1f} times as long as the CPU", subject.token(), speed.slowdown),
       .evidence = {fmt::format("timed in turns with the CPU on {}{}", speed.shapes,
                                speed.guessed_shapes ? ", which is a guess" : "")},
       .remedy =
           speed.guessed_shapes
               ? "give the real sizes with --input or --shape, since an accelerator gains with size"
               : "use the CPU or larger batches, or let 'ortwise tune' look for better settings"});
}

}  // namespace ortwise::doctor_checks::with_model
