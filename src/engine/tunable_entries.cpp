#include "engine/tunable_entries.hpp"

#include <algorithm>
#include <array>

namespace ortwise::engine {
namespace {

struct Entry {
  const char* key;
  const char* value;
  /// The oldest release that is known to read it.
  int since;
  Phase phase;
  bool (*matters)(const ModelInfo& model, const SessionSettings& settings);
};

bool has_any(const ModelInfo& model, std::initializer_list<const char*> operators) {
  return std::ranges::any_of(operators,
                             [&](const char* op) { return model.operators.contains(op); });
}

bool has_pool(const ModelInfo& /*model*/, const SessionSettings& settings) {
  return settings.intra_op_threads > 1;
}

bool has_spinning_pool(const ModelInfo& model, const SessionSettings& settings) {
  return has_pool(model, settings) && settings.spinning != Spinning::never;
}

bool has_blocked_convolutions(const ModelInfo& model, const SessionSettings& settings) {
  return has_any(model, {"Conv"}) &&
         settings.optimization.value_or(Optimization::all) == Optimization::all;
}

// Older exports spell a layer norm out, with Pow and ReduceMean.
bool fuses_layer_norms(const ModelInfo& model, const SessionSettings& settings) {
  return settings.optimization.value_or(Optimization::all) >= Optimization::extended &&
         (has_any(model, {"LayerNormalization"}) ||
          (has_any(model, {"Pow"}) && has_any(model, {"ReduceMean"})));
}

bool prepacks_on_pool(const ModelInfo& model, const SessionSettings& settings) {
  return has_pool(model, settings) &&
         has_any(model, {"MatMul", "Gemm", "MatMulInteger", "com.microsoft.MatMulNBits"});
}

constexpr std::array entries{
    // Hands work out in shrinking pieces, so that a slow thread holds the others up less.
    Entry{"session.dynamic_block_base", "4", 19, Phase::running, has_pool},
    // The fused operator can be slower on the CPU than the two that it replaces.
    Entry{"optimization.disable_specified_optimizers", "SkipLayerNormFusion", 19, Phase::running,
          fuses_layer_norms},
    // How many input channels a 1x1 convolution sums before it stores; 128 by default.
    Entry{"mlas.nchwc_pointwise_conv_max_input_channel_batch", "512", 32, Phase::running,
          has_blocked_convolutions},
    Entry{"session.intra_op.spin_backoff_max", "8", 27, Phase::running, has_spinning_pool},
    Entry{"session.prepack.enable_parallel", "1", 32, Phase::opening, prepacks_on_pool},
};

}  // namespace

std::vector<std::pair<std::string, std::string>> tunable_entries(const ModelInfo& model,
                                                                 const SessionSettings& settings,
                                                                 int minor_version, Phase phase) {
  std::vector<std::pair<std::string, std::string>> list;
  for (const Entry& entry : entries) {
    if (entry.phase == phase && minor_version >= entry.since && entry.matters(model, settings)) {
      list.emplace_back(entry.key, entry.value);
    }
  }
  return list;
}

bool is_tunable_entry(const std::string& key, const std::string& value) {
  return std::ranges::any_of(
      entries, [&](const Entry& entry) { return key == entry.key && value == entry.value; });
}

}  // namespace ortwise::engine
