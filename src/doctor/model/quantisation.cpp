#include <fmt/core.h>

#include "doctor/model/checks.hpp"
#include "support/base/text.hpp"

namespace ortwise::doctor_checks::with_model {
namespace {

// ONNX Runtime fuses them under other names, such as DynamicQuantizeMatMul.
std::vector<std::string> listed(const std::map<std::string, std::size_t>& operators) {
  std::vector<std::string> parts;
  for (const auto& [op, count] : operators) {
    if (contains(op, "DynamicQuantize") || contains(op, "MatMulInteger") || op == "ConvInteger") {
      parts.push_back(fmt::format("{} {}", count, printable(op)));
    }
  }
  return parts;
}

}  // namespace

void check_quantisation(const JudgedCandidate& judged, Findings& findings) {
  const auto in_model = listed(judged.context.model.info().operators);
  if (!contains(join(in_model), "DynamicQuantize")) return;
  const auto on_cpu = listed(judged.verdict.placement.cpu_operators);
  if (on_cpu.empty() && !judged.is_slower()) return;
  Finding finding{
      .severity = judged.hindrance,
      .code = "dynamic-quantisation",
      .provider = judged.token(),
      .summary =
          on_cpu.empty()
              ? "the model is dynamically quantised, which suits the CPU and not " + judged.token()
              : "dynamic quantisation keeps the model's main work off " + judged.token(),
      .evidence = {"in the model: " + join(in_model)},
      .remedy =
          "give the accelerator the fp32 or fp16 model, or one quantised statically (QDQ); "
          "keep this one for the CPU"};
  if (!on_cpu.empty()) finding.evidence.push_back("on the CPU: " + join(on_cpu));
  findings.push_back(std::move(finding));
}

}  // namespace ortwise::doctor_checks::with_model
