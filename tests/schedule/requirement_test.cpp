#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <ortwise/requirement.hpp>

#include "support/support.hpp"

namespace ortwise::test {
namespace {

using Kind = Requirement::Kind;

constexpr std::uint64_t gib = 1U << 30U;

Requirement any_requirement() {
  const auto shift = *rc::gen::element(0U, 20U, 30U);
  return {static_cast<Kind>(*rc::gen::resize(100, rc::gen::inRange(0, 7))),
          *rc::gen::arbitrary<bool>() ? 1 : *rc::gen::arbitrary<std::uint32_t>(),
          *rc::gen::arbitrary<bool>() ? 0 : *rc::gen::arbitrary<std::uint64_t>() << shift};
}

TEST(Requirement, HasItsDocumentedForms) {
  for (const auto& [text, json] : std::vector<std::pair<std::string, std::string>>{
           {"none", R"("None")"},
           {"gpu", R"("Gpu")"},
           {"tpu(4+ chips)", R"({"Tpu":{"min_chips":4}})"},
           {"gaudi", R"("Gaudi")"},
           {"aws-neuron", R"("AwsNeuron")"},
           {"gpu-or-tpu", R"("GpuOrTpu")"},
           {"any-accelerator", R"("AnyAccelerator")"},
           {"gpu(2+ devices, 1+ GiB)",
            R"({"Gpu":{"min_count":2,"min_memory_bytes":1073741824}})"}}) {
    EXPECT_EQ(to_json(parse_requirement(text)), json);
    EXPECT_EQ(to_string(requirement_from_json(json)), text);
  }
  EXPECT_EQ(parse_requirement(" "), Requirement());
  EXPECT_EQ(to_string(parse_requirement("TPU")), "tpu(1+ chips)");
  EXPECT_EQ(to_string(parse_requirement("tpu:4")), "tpu(4+ chips)");
  EXPECT_EQ(to_string(parse_requirement("gpu:16GB")), "gpu(16+ GB)");
}

TEST(Requirement, RoundTripsInBothForms) {
  EXPECT_TRUE(rc::check([] {
    const Requirement requirement = any_requirement();
    return parse_requirement(to_string(requirement)) == requirement &&
           requirement_from_json(to_json(requirement)) == requirement &&
           parse_requirement(to_json(requirement)) == requirement;
  }));
}

TEST(Requirement, DamagedTextIsReadOrRefusedWithARemedy) {
  EXPECT_TRUE(rc::check([](bool as_json, unsigned place, char replacement) {
    std::string text = as_json ? to_json(any_requirement()) : to_string(any_requirement());
    text[place % text.size()] = replacement;
    try {
      const Requirement read = parse_requirement(text);
      return parse_requirement(to_string(read)) == read;
    } catch (const Error& error) {
      return !error.remedy().empty();
    }
  }));
}

TEST(Requirement, RefusesWhatIsNotOne) {
  for (const char* text : {"cuda", "tpu:", "tpu:-1", "tpu:1,2", "tpu(4", "tpu:4294967296",
                           "gpu:1.5", "gpu:99999999999999GiB"}) {
    EXPECT_EQ(error_of([&] { parse_requirement(text); }).code(), ErrorCode::usage) << text;
  }
  for (const char* json : {"4", "{}", R"("gpu")", R"({"Tpu":4})", R"({"Tpu":{"min_chips":-1}})",
                           R"({"Tpu":{"chips":1}})", R"({"Gpu":{},"Tpu":{}})"}) {
    EXPECT_EQ(error_of([&] { requirement_from_json(json); }).code(), ErrorCode::bad_config) << json;
  }
}

TEST(Requirement, IsSatisfiedByItsKindsOfUsableDevice) {
  const std::vector<Device> devices{{"cpu"},           {"gpu", "intel"}, {"tpu", "google"},
                                    {"asic", "intel"}, {"asic", "aws"},  {"npu", "intel"}};
  for (const auto& [text, expected] : {std::pair{"none", "yyyyyy"},
                                       {"gpu", "-y----"},
                                       {"tpu", "--y---"},
                                       {"gaudi", "---y--"},
                                       {"aws-neuron", "----y-"},
                                       {"gpu-or-tpu", "-yy---"},
                                       {"any-accelerator", "-yyyyy"}}) {
    std::string marks;
    for (Device device : devices) {
      marks += parse_requirement(text).satisfied_by(device) ? 'y' : '-';
      device.usable = false;
      EXPECT_FALSE(parse_requirement(text).satisfied_by(device));
    }
    EXPECT_EQ(marks, expected) << text;
  }
}

TEST(Requirement, CountsChipsAndSlices) {
  const auto holds = [](const char* text, const std::vector<Device>& devices) {
    return parse_requirement(text).satisfied_by(Host{.devices = devices});
  };
  const Device chip{.family = "tpu", .host_chips = 2};
  EXPECT_TRUE(parse_requirement("tpu:2").satisfied_by(chip));
  EXPECT_FALSE(parse_requirement("tpu:3").satisfied_by(chip));
  EXPECT_TRUE(holds("tpu:2", {chip}));
  EXPECT_TRUE(holds("tpu:2", {chip, chip}));
  EXPECT_FALSE(holds("tpu:3", {chip, chip, {.family = "tpu", .usable = false}}));

  const DevicePart slice{.memory_bytes = 10 * gib};
  const Device sliced{.family = "gpu", .memory_bytes = 80 * gib, .parts = {slice, slice}};
  EXPECT_TRUE(holds("gpu:2,10GiB", {sliced}));
  EXPECT_FALSE(holds("gpu:11GiB", {sliced}));
  EXPECT_FALSE(holds("gpu:1MiB", {{"gpu"}}));
  EXPECT_FALSE(holds("gpu:0", {}));
  EXPECT_TRUE(Requirement().satisfied_by(Host()));
  EXPECT_FALSE(parse_requirement("gpu").satisfied_by(Host()));
}

}  // namespace
}  // namespace ortwise::test
