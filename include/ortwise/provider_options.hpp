#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <ortwise/provider.hpp>

// Each converts to a Provider: `options.providers = {CudaOptions{.device_id = 1}, "cpu"}`.
// An unset optional or an empty path leaves the choice to ortwise. docs/providers.md has the rest.
namespace ortwise {

struct CpuOptions {
  /// 0 is automatic.
  int intra_op_threads = 0;
  int inter_op_threads = 0;
  bool enable_cpu_mem_arena = true;

  operator Provider() const;
};

struct CudaOptions {
  enum class ArenaStrategy { next_power_of_two, same_as_requested };
  enum class ConvSearch { exhaustive, heuristic, cudnn_default };

  int device_id = 0;
  /// In bytes. 0 is no limit.
  std::uint64_t gpu_mem_limit = 0;
  ArenaStrategy arena_extend_strategy = ArenaStrategy::next_power_of_two;
  bool enable_cuda_graph = false;
  ConvSearch cudnn_conv_algo_search = ConvSearch::exhaustive;
  std::optional<bool> use_tf32;

  operator Provider() const;
};

struct TensorRtOptions {
  int device_id = 0;
  /// In bytes.
  std::uint64_t max_workspace_size = std::uint64_t{1} << 30U;
  bool fp16_enable = true;
  bool int8_enable = false;
  std::filesystem::path engine_cache_path;

  operator Provider() const;
};

struct CoreMlOptions {
  enum class ComputeUnits { all, cpu_only, cpu_and_gpu, cpu_and_neural_engine };
  enum class ModelFormat { neural_network, ml_program };

  bool use_cpu_only = false;
  bool enable_on_subgraph = false;
  bool only_enable_device_with_ane = false;
  std::optional<ComputeUnits> compute_units;
  std::optional<ModelFormat> model_format;
  std::filesystem::path cache_dir;

  operator Provider() const;
};

struct DirectMlOptions {
  int device_id = 0;

  operator Provider() const;
};

struct OpenVinoOptions {
  enum class Precision { fp32, fp16, bf16, accuracy };

  /// Such as "CPU", "GPU.1" or "AUTO:GPU,CPU". Empty: a GPU or NPU if there is one, else the CPU.
  std::string device_type;
  std::optional<Precision> precision;
  /// 0 is automatic.
  int threads = 0;
  int streams = 0;

  operator Provider() const;
};

struct OneDnnOptions {
  bool arena = true;

  operator Provider() const;
};

struct XnnpackOptions {
  /// 0 is the session's count.
  int threads = 0;

  operator Provider() const;
};

struct WebGpuOptions {
  enum class Layout { nhwc, nchw };

  std::optional<Layout> layout;

  operator Provider() const;
};

}  // namespace ortwise
