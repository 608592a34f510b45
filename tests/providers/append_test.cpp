#include <set>

#include <gmock/gmock.h>

#include <ortwise/provider_options.hpp>

#include "fake_ort/fake.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/options.hpp"
#include "machine/runtime/ort_log.hpp"
#include "machine/runtime/runtime.hpp"
#include "support/os/library.hpp"

namespace ortwise::test {
namespace {

using namespace providers;
using runtime::Owned;
using runtime::Runtime;
using testing::HasSubstr;

Owned<OrtSessionOptions> append(Runtime& ort, const Provider& provider) {
  (void)ort.env();
  OrtSessionOptions* made = nullptr;
  ort.check(ort.api().CreateSessionOptions(&made));
  Owned<OrtSessionOptions> options(made, ort.api().ReleaseSessionOptions);
  spec_of(provider).append({ort, made, ort_options(provider)});
  return options;
}

struct Row {
  const char* token;
  /// Minor versions, both included.
  int first;
  int last;
  /// As --option flags, between spaces.
  const char* given;
  /// "name", "api_X" or "symbol_X" for the three kinds of call and then its keys, or the refusal.
  std::string expected;
};

constexpr int newest = 28;

// clang-format off
const Row rows[] = {
    {"cpu", 19, newest, "intra_op_threads=2", "nothing"},
    {"acl", 19, 19, "", "symbol_ACL use_arena=1"},
    {"acl", 19, 19, "fast_math=1", "the option 'fast_math' needs ONNX Runtime 1.20 or later"},
    {"acl", 20, newest, "", "symbol_ACL enable_fast_math=0"},
    {"acl", 20, newest, "fast_math=1", "symbol_ACL enable_fast_math=1"},
    {"acl", 20, newest, "arena=0", "turning the option 'arena' off needs ONNX Runtime 1.19 or earlier"},
    {"armnn", 19, 24, "arena=false", "symbol_ArmNN use_arena=0"},
    {"armnn", 25, newest, "", "ArmNN needs ONNX Runtime 1.24 or earlier"},
    {"azure", 19, newest, "a=b", "name a=b"},
    {"cann", 19, newest, "device_id=1 npu_mem_limit=0", "api_CANN device_id=1"},
    {"coreml", 19, 20, "", "symbol_CoreML flags=0"},
    {"coreml", 19, 20, "use_cpu_only=1 enable_on_subgraph=1", "symbol_CoreML flags=3"},
    {"coreml", 19, 20, "only_enable_device_with_ane=1 RequireStaticInputShapes=true", "symbol_CoreML flags=12"},
    {"coreml", 19, 20, "cache_dir=c", "the option 'ModelCacheDirectory' needs ONNX Runtime 1.21 or later"},
    {"coreml", 19, 19, "compute_units=CPUAndGPU", "the choice CPUAndGPU needs ONNX Runtime 1.20 or later"},
    {"coreml", 20, 20, "compute_units=CPUAndGPU model_format=MLProgram", "symbol_CoreML flags=48"},
    {"coreml", 21, newest, "compute_units=CPUAndGPU model_format=MLProgram", "name MLComputeUnits=CPUAndGPU ModelFormat=MLProgram"},
    {"cuda", 19, newest, "device_id=1 use_tf32=false",
     "api_CUDA_V2 arena_extend_strategy=kNextPowerOfTwo cudnn_conv_algo_search=EXHAUSTIVE device_id=1 enable_cuda_graph=0 use_tf32=0"},
    {"cuda", 19, 27, "enable_cudnn=0", "the option 'enable_cudnn' needs ONNX Runtime 1.28 or later"},
    {"cuda", 28, newest, "enable_cudnn=0",
     "api_CUDA_V2 arena_extend_strategy=kNextPowerOfTwo cudnn_conv_algo_search=EXHAUSTIVE device_id=0 enable_cuda_graph=0 enable_cudnn=0"},
    {"directml", 19, newest, "disable_metacommands=1", "name device_id=0 disable_metacommands=true"},
    {"migraphx", 19, 22, "device_id=2", "symbol_MIGraphX device_id=2"},
    {"migraphx", 19, 22, "fp16_enable=1", "the option 'migraphx_fp16_enable' needs ONNX Runtime 1.23 or later"},
    {"migraphx", 23, newest, "device_id=2 fp16_enable=1", "name device_id=2 migraphx_fp16_enable=1"},
    {"nnapi", 19, newest, "use_fp16=1 cpu_disabled=1", "symbol_Nnapi flags=5"},
    {"nnapi", 19, newest, "use_nchw=1 cpu_only=1", "symbol_Nnapi flags=10"},
    {"nvrtx", 19, 22, "", "NVRTX needs ONNX Runtime 1.23 or later"},
    {"nvrtx", 23, newest, "max_workspace_size=64", "name nv_max_workspace_size=64"},
    {"onednn", 19, newest, "", "api_Dnnl use_arena=1"},
    {"openvino", 19, newest, "device_type=gpu streams=2", "api_OpenVINO_V2 device_type=GPU num_streams=2"},
    {"openvino", 19, 19, "precision=BF16", "the option 'load_config' needs ONNX Runtime 1.20 or later"},
    {"openvino", 20, newest, "precision=BF16", R"(api_OpenVINO_V2 device_type=CPU load_config={"CPU":{"INFERENCE_PRECISION_HINT":"bf16"}})"},
    {"openvino", 19, 22, "reshape_input=x[1]", "the option 'reshape_input' needs ONNX Runtime 1.23 or later"},
    {"qnn", 19, 21, "", "name backend_path=" + os::library_file_name("QnnHtp")},
    {"qnn", 19, 21, "backend_type=CPU", "name backend_path=" + os::library_file_name("QnnCpu")},
    {"qnn", 22, newest, "backend_type=CPU", "name backend_type=cpu"},
    {"rknpu", 19, newest, "", "symbol_Rknpu"},
    {"rknpu", 19, newest, "a=b", "this provider has no option 'a'"},
    {"rocm", 19, 22, "gpu_mem_limit=64", "api_ROCM gpu_mem_limit=64"},
    {"rocm", 23, newest, "", "ROCm needs ONNX Runtime 1.22 or earlier"},
    {"tensorrt", 19, newest, "", "api_TensorRT_V2 device_id=0 trt_fp16_enable=1 trt_int8_enable=0 trt_max_workspace_size=1073741824"},
    {"tensorrt", 19, 22, "trt_bf16_enable=1", "the option 'trt_bf16_enable' needs ONNX Runtime 1.23 or later"},
    {"tvm", 19, 20, "target=llvm opt_level=2", "symbol_Tvm settings=opt_level:2,target:llvm"},
    {"tvm", 21, newest, "", "TVM needs ONNX Runtime 1.20 or earlier"},
    {"vitis", 19, newest, "config_file=f", "api_VitisAI config_file=f"},
    {"vsinpu", 19, newest, "", "symbol_VSINPU"},
    {"webgpu", 19, 20, "", "WebGPU needs ONNX Runtime 1.21 or later"},
    {"webgpu", 21, newest, "layout=nchw", "name preferredLayout=NCHW"},
    {"xnnpack", 19, newest, "threads=3", "name intra_op_num_threads=3"},
};
// clang-format on

/// What the fake saw of an append, in the words of the table.
std::string observed(const FakeRuntime& fake, const Row& row) {
  Provider provider(row.token);
  for (const std::string& flag : split(row.given, ' ')) {
    overlay(provider, parse_option(join({row.token, flag}, "."), "the table"));
  }
  std::filesystem::remove(fake.folder() / "calls.jsonl");
  try {
    append(Runtime::load(fake.path()), provider);
  } catch (const runtime::Failure& failure) {
    const std::string message = failure.what();
    return message.substr(0, message.find(", and this is"));
  }
  const std::vector<Json> calls = fake.appends();
  if (calls.empty()) return "nothing";
  EXPECT_EQ(calls.size(), 1U);
  EXPECT_EQ(calls[0]["provider"].get<std::string>(), spec_of(provider).ort_name);

  const auto function = calls[0]["call"].get<std::string>();
  std::string text = "name";
  if (const auto suffix = function.find('_'); suffix != std::string::npos) {
    text = (function.starts_with("Ort") ? "symbol" : "api") + function.substr(suffix);
  }
  for (const auto& [key, value] : calls[0]["options"].get<OrtOptions>()) {
    text.append(" ").append(key).append("=").append(value);
  }
  return text;
}

TEST(Append, EveryProviderMakesTheRightCallOnEveryRelease) {
  Json script = {{"providers", Json::array()}};
  for (const ProviderSpec* spec : catalogue()) {
    if (spec != &cpu()) script["providers"].push_back(spec->ort_name);
  }
  for (int minor = runtime::oldest_api; minor <= newest; ++minor) {
    script["version"] = "1." + std::to_string(minor) + ".0";
    const FakeRuntime fake(script.dump());
    std::set<std::string> covered;
    for (const Row& row : rows) {
      if (minor < row.first || minor > row.last) continue;
      covered.insert(row.token);
      EXPECT_EQ(observed(fake, row), row.expected) << row.token << " on 1." << minor;
    }
    EXPECT_EQ(covered.size(), catalogue().size()) << "on 1." << minor;
  }
}

TEST(Append, ARuntimeThatLacksTheProviderRefusesIt) {
  Runtime& ort = Runtime::load(real_runtime("oldest"));
  const CapturedLog quiet;
  for (const char* token : {"xnnpack", "nnapi", "AcmeExecutionProvider"}) {
    EXPECT_THROW(append(ort, token), runtime::Failure) << token;
  }
}

TEST(Append, TheRealOpenVinoTakesAModel) {
  Runtime& ort = Runtime::load(real_runtime("openvino"));
  const OrtApi& api = ort.api();
  const auto options = append(ort, OpenVinoOptions{"cpu", OpenVinoOptions::Precision::fp32, 1, 1});
  // With this, the session opens only if OpenVINO takes every node.
  ort.check(api.AddSessionConfigEntry(options.get(), "session.disable_cpu_ep_fallback", "1"));
  OrtSession* session = nullptr;
  ort.check(api.CreateSession(ort.env(), fetched("models/ocr/cls.onnx").c_str(), options.get(),
                              &session));
  const Owned<OrtSession> owned(session, api.ReleaseSession);

  const runtime::ErrorCapture capture;
  EXPECT_THROW(append(ort, OpenVinoOptions{"GPU.99"}), runtime::Failure);
  EXPECT_THAT(spec_of("openvino").start_remedy(join(capture.errors)), HasSubstr("driver"));
}

}  // namespace
}  // namespace ortwise::test
