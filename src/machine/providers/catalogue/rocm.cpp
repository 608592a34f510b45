#include "machine/providers/append_api.hpp"
#include "machine/providers/remedies.hpp"
#include "machine/providers/table.hpp"

namespace ortwise::providers {
namespace {

void append(const Append& call) {
  expect_release_before(call, 23, "ROCm");
  const OrtApi& api = call.runtime.api();
  append_by_object(call, api.CreateROCMProviderOptions, api.UpdateROCMProviderOptions,
                   api.SessionOptionsAppendExecutionProvider_ROCM, api.ReleaseROCMProviderOptions);
}

bool captures_graphs(const OrtOptions& options) { return is_on(options, "enable_hip_graph"); }

Exclusion exclusion(const OrtOptions& options) {
  return captures_graphs(options) ? Exclusion::session : Exclusion::none;
}

}  // namespace

ProviderSpec rocm_spec() {
  return {
      .token = "rocm",
      .label = "ROCm",
      .ort_name = "ROCMExecutionProvider",
      .platforms = {"linux"},
      .install =
          "ONNX Runtime 1.23 replaced it with migraphx: run 'ortwise runtimes install migraphx', "
          "or add an older onnxruntime-rocm package",
      .start_remedy = rocm_remedy,
      .options =
          {
              device_id(),
              bytes("gpu_mem_limit", "gpu_mem_limit", "the most bytes that the arena may hold"),
              arena_extend_strategy(),
          },
      .other_switches = {"enable_hip_graph", "do_copy_in_default_stream", "tunable_op_enable",
                         "tunable_op_tuning_enable"},
      .append = append,
      .uses_bridge = true,
      .vendor_libraries = {"amdhip", "miopen", "rocblas", "hipblas"},
      .exclusion = exclusion,
      .captures_graphs = captures_graphs,
  };
}

}  // namespace ortwise::providers
