#include <gmock/gmock.h>

#include <ortwise/policy.hpp>

#include "machine/host/devices.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/options.hpp"
#include "support/base/text.hpp"
#include "support/support.hpp"

namespace ortwise::test {
namespace {

using Devices = std::vector<Device>;
using testing::HasSubstr;

constexpr std::uint64_t gib = 1U << 30U;
const Device nvidia{"gpu", "nvidia"};
const Device intel{"gpu", "intel"};
const Device hidden{"gpu", "nvidia", "", "", false, "it is hidden by a variable", true};
const ModelInfo fixed{.static_shapes = true};
const ModelInfo int8{.precision = Precision::int8, .static_shapes = true};

Host host_with(const char* platform, const char* tokens, std::optional<Devices> devices = {}) {
  Host host{.platform = platform, .devices = std::move(devices)};
  for (const std::string& token : split(tokens, ' ')) {
    host.available_providers.push_back(providers::spec_of(token).ort_name);
  }
  return host;
}

Proposal propose(const Host& host, const ModelInfo& model = {}, const char* policy = "default") {
  return builtin_policy(policy)->propose(model, host);
}

std::string chain(const Proposal& proposal) {
  std::vector<std::string> tokens;
  for (const Choice& choice : proposal.chain) {
    EXPECT_FALSE(choice.reason.empty());
    tokens.push_back(choice.candidate.providers.front().name);
  }
  return join(tokens, " ");
}

std::string why_skipped(const Proposal& proposal, const std::string& token) {
  const auto found = std::ranges::find(proposal.skipped, token, &Skipped::provider);
  return found == proposal.skipped.end() ? "" : found->reason;
}

std::string option(const Proposal& proposal, const char* key, std::size_t place = 0) {
  return providers::ort_options(proposal.chain.at(place).candidate.providers.front())[key];
}

TEST(DefaultPolicy, SendsInt8ToCudaOrTheCpu) {
  EXPECT_EQ(chain(propose(host_with("linux", "openvino cuda"), int8)), "cuda cpu");
  EXPECT_EQ(chain(propose(host_with("windows", "directml"), int8)), "cpu");
  const Proposal apple = propose(host_with("darwin", "coreml"), int8);
  EXPECT_EQ(chain(apple), "cpu");
  EXPECT_THAT(why_skipped(apple, "coreml"), HasSubstr("int8"));
}

TEST(DefaultPolicy, GivesCoreMlStaticShapesOnAppleOnly) {
  const Proposal proposal = propose(host_with("darwin", "coreml"), fixed);
  EXPECT_EQ(chain(proposal), "coreml cpu");
  EXPECT_EQ(option(proposal, "MLComputeUnits"), "CPUAndGPU");
  EXPECT_EQ(option(proposal, "ModelFormat"), "MLProgram");
  EXPECT_THAT(why_skipped(propose(host_with("darwin", "coreml")), "coreml"), HasSubstr("dynamic"));
  EXPECT_EQ(chain(propose(host_with("linux", "coreml"), fixed)), "cpu");
}

TEST(DefaultPolicy, TakesTheFirstListedProviderAtItsWord) {
  EXPECT_EQ(chain(propose(host_with("windows", "tensorrt directml cuda"))), "cuda cpu");
  EXPECT_EQ(chain(propose(host_with("windows", "openvino directml"))), "directml cpu");
  EXPECT_EQ(chain(propose(host_with("linux", "openvino rocm migraphx"))), "migraphx cpu");
  EXPECT_EQ(option(propose(host_with("linux", "openvino")), "device_type"), "GPU");
}

TEST(DefaultPolicy, NeverPicksTheseUnasked) {
  const char* tokens = "tensorrt nvrtx azure webgpu onednn xnnpack";
  const Proposal proposal = propose(host_with("linux", tokens));
  EXPECT_EQ(chain(proposal), "cpu");
  for (const std::string& token : split(tokens, ' ')) EXPECT_NE(why_skipped(proposal, token), "");
}

TEST(DefaultPolicy, PicksAVendorsProviderWhereItsDeviceIs) {
  for (const auto& [token, device] :
       std::vector<std::pair<std::string, Device>>{{"cuda", nvidia},
                                                   {"migraphx", {"gpu", "amd"}},
                                                   {"rocm", {"gpu", "amd"}},
                                                   {"openvino", intel},
                                                   {"qnn", {"npu", "qualcomm"}},
                                                   {"cann", {"npu", "huawei"}},
                                                   {"vitis", {"npu", "amd"}},
                                                   {"rknpu", {"npu", "rockchip"}},
                                                   {"vsinpu", {"npu", "verisilicon"}},
                                                   {"webgpu", {"gpu", "arm"}}}) {
    Host host = host_with("linux", token.c_str(), Devices{device});
    EXPECT_EQ(chain(propose(host)), token + " cpu");
    host.devices->front().usable = false;
    host.devices->front().reason = "it is on fire";
    EXPECT_THAT(why_skipped(propose(host), token), HasSubstr("it is on fire"));
    host.devices = Devices{Device{"tpu", "google"}};
    EXPECT_THAT(why_skipped(propose(host), token), HasSubstr("this machine has no"));
    host.devices_complete = false;
    EXPECT_EQ(chain(propose(host)), token == "webgpu" ? "cpu" : token + " cpu");
  }
}

TEST(DefaultPolicy, LetsATrialJudgeCudaOnThisMachineUnlessItIsHidden) {
  Host host = host_with("linux", "cuda openvino", Devices{intel});
  EXPECT_EQ(chain(propose(host)), "openvino cpu");
  host.live = true;
  EXPECT_EQ(chain(propose(host)), "cuda openvino cpu");
  host.devices = Devices{Device{"gpu", "nvidia", "", "", false, "no driver"}};
  EXPECT_EQ(chain(propose(host)), "cuda cpu");
  host.devices->push_back(hidden);
  EXPECT_THAT(why_skipped(propose(host, int8), "cuda"), HasSubstr("hidden"));
  host.devices->push_back(nvidia);
  EXPECT_EQ(chain(propose(host)), "cuda cpu");
}

TEST(DefaultPolicy, LeavesACardOnNouveauToWebGpu) {
  for (const bool usable : {false, true}) {
    const Device card{.family = "gpu", .vendor = "nvidia", .usable = usable, .driver = "nouveau"};
    EXPECT_EQ(chain(propose(host_with("linux", "cuda webgpu", Devices{card}))), "webgpu cpu");
  }
}

TEST(DefaultPolicy, PrefersAGpuWithRoomAndThenADiscreteOne) {
  const auto card = [](std::uint64_t bytes, bool integrated = false) {
    return Device{
        .family = "gpu", .vendor = "nvidia", .memory_bytes = bytes, .integrated = integrated};
  };
  Host host = host_with("linux", "cuda",
                        Devices{card(64 * gib, true), hidden, card(8 * gib), card(24 * gib)});
  const auto device_for = [&](std::uint64_t bytes) {
    return option(propose(host, {.weight_bytes = bytes}), "device_id");
  };
  EXPECT_EQ(device_for(gib), "1");
  EXPECT_EQ(device_for(8 * gib), "2");
  EXPECT_EQ(device_for(30 * gib), "0");
  // On this machine a number is used only if detection was sure of it.
  host.live = true;
  EXPECT_EQ(device_for(gib), "0");

  const Devices two{{.family = "gpu", .vendor = "intel", .integrated = true, .ordinal = 0},
                    {.family = "gpu", .vendor = "intel", .ordinal = 2}};
  EXPECT_EQ(option(propose(host_with("linux", "openvino", two)), "device_type"), "GPU.2");
  EXPECT_EQ(option(propose(host_with("windows", "directml", two)), "device_id"), "2");
}

constexpr const char* everything =
    "xnnpack onednn openvino directml tensorrt nvrtx cuda coreml azure";

TEST(PlatformPolicy, TriesEverythingNativeWhateverTheModelAndDevices) {
  const auto on = [](const char* platform) {
    return propose(host_with(platform, everything, Devices{}), int8, "platform");
  };
  EXPECT_EQ(chain(on("linux")), "cuda nvrtx tensorrt openvino onednn xnnpack cpu");
  EXPECT_EQ(chain(on("windows")), "cuda nvrtx tensorrt directml onednn xnnpack cpu");
  EXPECT_EQ(chain(on("darwin")), "coreml onednn xnnpack cpu");
  EXPECT_EQ(option(on("linux"), "device_type", 3), "GPU");
  EXPECT_EQ(option(on("linux"), "use_arena", 4), "1");
  EXPECT_THAT(why_skipped(on("linux"), "azure"), HasSubstr("not in the order"));
}

TEST(BestProvider, IsTheFirstOfThatOrderWithDefaultOptions) {
  EXPECT_EQ(best_provider(host_with("linux", everything)), Provider("cuda"));
  EXPECT_EQ(best_provider(host_with("linux", "xnnpack openvino")), Provider("openvino"));
  EXPECT_EQ(best_provider(host_with("darwin", everything)), Provider("coreml"));
  EXPECT_EQ(best_provider(host_with("linux", "azure")), Provider("cpu"));
}

TEST(Policies, AreFoundByName) {
  EXPECT_THAT(error_of([] { builtin_policy("platfrom"); }).remedy(), HasSubstr("'platform'"));
}

TEST(RequirementOfASession, NarrowsTheHostsAndTheProviders) {
  const Host host = host_with("linux", "", Devices{hidden, intel, {"npu", "amd"}});
  const auto drives = [&](const char* requirement, const char* token) {
    return host::can_drive(parse_requirement(requirement), host, token);
  };
  EXPECT_TRUE(drives("none", "cpu"));
  EXPECT_TRUE(drives("gpu", "openvino"));
  EXPECT_TRUE(drives("gpu", "NewExecutionProvider"));
  EXPECT_TRUE(drives("any-accelerator", "vitis"));
  for (const char* token : {"cpu", "xnnpack", "cuda", "vitis"}) EXPECT_FALSE(drives("gpu", token));

  host::expect_satisfied(parse_requirement("gpu"), host);
  const Error error = error_of([&] { host::expect_satisfied(parse_requirement("gpu:2"), host); });
  EXPECT_EQ(error.code(), ErrorCode::requirement_unmet);
  EXPECT_THAT(error.cause(), HasSubstr("hidden by a variable"));
}

}  // namespace
}  // namespace ortwise::test
