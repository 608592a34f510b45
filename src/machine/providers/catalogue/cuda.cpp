#include <ortwise/provider_options.hpp>

#include "machine/providers/append_api.hpp"
#include "machine/providers/remedies.hpp"
#include "machine/providers/table.hpp"

namespace ortwise::providers {
namespace {

void append(const Append& call) {
  expect_release_for_key(call, 28, "enable_cudnn");
  const OrtApi& api = call.runtime.api();
  append_by_object(call, api.CreateCUDAProviderOptions, api.UpdateCUDAProviderOptions,
                   api.SessionOptionsAppendExecutionProvider_CUDA_V2,
                   api.ReleaseCUDAProviderOptions);
}

bool captures_graphs(const OrtOptions& options) { return is_on(options, "enable_cuda_graph"); }

Exclusion exclusion(const OrtOptions& options) {
  return captures_graphs(options) ? Exclusion::session : Exclusion::none;
}

}  // namespace

ProviderSpec cuda_spec() {
  return {
      .token = "cuda",
      .label = "CUDA",
      .ort_name = "CUDAExecutionProvider",
      .platforms = {"linux", "windows"},
      .install = "run 'ortwise runtimes install gpu' (the onnxruntime-gpu package)",
      .start_remedy = nvidia_remedy,
      .options =
          {
              device_id(0),
              bytes("gpu_mem_limit", "gpu_mem_limit", "the most bytes that the arena may hold"),
              arena_extend_strategy("NextPowerOfTwo"),
              boolean("enable_cuda_graph", "enable_cuda_graph", "capture a run and replay it",
                      false),
              choice("cudnn_conv_algo_search", "cudnn_conv_algo_search",
                     {{"Exhaustive", "EXHAUSTIVE"},
                      {"Heuristic", "HEURISTIC"},
                      {"Default", "DEFAULT"}},
                     "how cuDNN picks a convolution", "Exhaustive"),
              boolean("use_tf32", "use_tf32", "multiply fp32 as TF32 on Ampere and newer"),
          },
      .other_keys = {"user_compute_stream", "sdpa_kernel", "tunable_op_max_tuning_duration_ms"},
      .other_switches = {"do_copy_in_default_stream", "cudnn_conv_use_max_workspace",
                         "cudnn_conv1d_pad_to_nc1d", "prefer_nhwc", "use_ep_level_unified_stream",
                         "tunable_op_enable", "tunable_op_tuning_enable",
                         "enable_skip_layer_norm_strict_mode", "fuse_conv_bias",
                         "has_user_compute_stream", "enable_cudnn"},
      .append = append,
      .uses_bridge = true,
      // CUDA 13's wheels share one folder; CUDA 12's have one each.
      .vendor_folders = {"nvidia/cu13/lib", "nvidia/cuda_runtime/lib", "nvidia/nvjitlink/lib",
                         "nvidia/cuda_nvrtc/lib", "nvidia/cublas/lib", "nvidia/curand/lib",
                         "nvidia/cufft/lib", "nvidia/cudnn/lib"},
      .vendor_libraries = {"cudart", "cublas", "cudnn", "nvrtc", "nvjitlink", "cufft", "curand"},
      .reduces_precision =
          [](const OrtOptions& options) { return is_on(options, "use_tf32", true); },
      .exclusion = exclusion,
      .captures_graphs = captures_graphs,
      .safer = {{"enable_cuda_graph", "0"}, {"use_tf32", "0"}},
      .device_memory = "Cuda",
      .per_device = [](const Host& host) { return one_per_gpu("cuda", "nvidia", host); },
      .tunable = {{"enable_cuda_graph", {false, true}},
                  {"use_tf32", {true, false}},
                  {"cudnn_conv_algo_search", {"Exhaustive", "Heuristic", "Default"}}},
  };
}

}  // namespace ortwise::providers

ortwise::CudaOptions::operator Provider() const {
  Provider provider("cuda");
  provider.options = {{"device_id", device_id},
                      {"gpu_mem_limit", providers::byte_count(gpu_mem_limit)},
                      {"enable_cuda_graph", enable_cuda_graph}};
  providers::set_choice(provider, "arena_extend_strategy", arena_extend_strategy);
  providers::set_choice(provider, "cudnn_conv_algo_search", cudnn_conv_algo_search);
  if (use_tf32.has_value()) provider.options["use_tf32"] = *use_tf32;
  return provider;
}
