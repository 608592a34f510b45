#include <algorithm>
#include <array>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "model/model.hpp"
#include "support/base/text.hpp"
#include "support/os/system.hpp"

namespace ortwise::model {
namespace {

/// Release 1.`minor` reads up to `newest`.
struct Ceiling {
  std::int64_t minor;
  std::int64_t newest;
};

// Confirmed releases only. One between two rows reads no more than the later row does.
constexpr auto ir_ceilings =
    std::to_array<Ceiling>({{19, 10}, {22, 10}, {23, 11}, {24, 13}, {30, 13}, {32, 14}});
constexpr auto opset_ceilings = std::to_array<Ceiling>({{19, 21},
                                                        {20, 21},
                                                        {21, 22},
                                                        {22, 22},
                                                        {23, 23},
                                                        {24, 25},
                                                        {25, 26},
                                                        {27, 26},
                                                        {28, 27},
                                                        {32, 28}});
constexpr auto ml_opset_ceilings = std::to_array<Ceiling>({{19, 5}, {32, 5}});

struct Need {
  std::string_view what;
  std::int64_t version;
  std::span<const Ceiling> ceilings;
};

std::vector<Need> needs_of(const ModelInfo& info) {
  std::vector<Need> needs{{"IR version", info.ir_version, ir_ceilings}};
  // ONNX Runtime's own switch for trying opsets that it does not yet promise.
  if (os::variable("ALLOW_RELEASED_ONNX_OPSET_ONLY") == "0") return needs;
  needs.push_back({"opset", info.opset, opset_ceilings});
  if (const auto ml = info.opsets.find("ai.onnx.ml"); ml != info.opsets.end()) {
    needs.push_back({"ai.onnx.ml opset", ml->second, ml_opset_ceilings});
  }
  return needs;
}

}  // namespace

void expect_supported(const Model& model, const std::string& runtime_version) {
  const std::vector<std::string> parts = split(runtime_version, '.');
  const auto minor = parts.size() >= 2 && parts[0] == "1" ? parse_integer(parts[1]) : std::nullopt;
  // An .ort file lists every opset of the release that wrote it, used or not.
  if (!minor || model.impl().ort_format) return;

  std::vector<std::string> has;
  std::vector<std::string> reads;
  std::int64_t enough = 0;
  bool release_known = true;
  for (const Need& need : needs_of(model.info())) {
    const auto ceiling = std::ranges::lower_bound(need.ceilings, *minor, {}, &Ceiling::minor);
    if (ceiling == need.ceilings.end() || need.version <= ceiling->newest) continue;
    has.push_back(fmt::format("{} {}", need.what, need.version));
    reads.push_back(fmt::format("{} {}", need.what, ceiling->newest));
    const auto first = std::ranges::lower_bound(need.ceilings, need.version, {}, &Ceiling::newest);
    release_known = release_known && first != need.ceilings.end();
    enough = std::max(enough, release_known ? first->minor : need.ceilings.back().minor);
  }
  if (has.empty()) return;

  const std::string upgrade =
      release_known
          ? fmt::format("use ONNX Runtime 1.{} or newer (ortwise runtimes install cpu)", enough)
          : fmt::format("try an ONNX Runtime newer than 1.{}", enough);
  throw Error(
      ErrorCode::bad_model,
      fmt::format("{} is too new for ONNX Runtime {}", model.impl().display_name, runtime_version),
      fmt::format("it has {}, and that release reads nothing newer than {}", join(has, " and "),
                  join(reads, " and ")),
      fmt::format("{}, or export the model with {}", upgrade, join(reads, " and ")));
}

}  // namespace ortwise::model
