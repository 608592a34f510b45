#include <gmock/gmock.h>
#include <nlohmann/json.hpp>
#include <rapidcheck.h>

#include "machine/providers/catalogue.hpp"
#include "machine/providers/json.hpp"
#include "machine/providers/options.hpp"
#include "support/support.hpp"

namespace ortwise::test {
namespace {

using namespace providers;
using testing::AllOf;
using testing::HasSubstr;

int below(std::size_t count) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, static_cast<int>(count)));
}

bool coin() { return below(2) == 1; }

/// Any bytes but zero, and never empty.
std::string any_text() {
  std::string text = coin() ? "hex:" : "x";
  for (int left = below(6); left > 0; --left) text += static_cast<char>(1 + below(255));
  return text;
}

/// Windows' paths are text.
std::string any_path() {
  std::string text = any_text();
  if (test::on_windows()) std::erase_if(text, [](char c) { return (c & 0x80) != 0; });
  return text;
}

OptionValue any_value(const OptionSpec& option) {
  switch (option.type) {
    case OptionType::boolean: return coin();
    case OptionType::integer: return coin() ? option.maximum : below(100);
    case OptionType::choice:
      return option.choices[static_cast<std::size_t>(below(option.choices.size()))].second;
    case OptionType::text: break;
  }
  return option.normalize != nullptr ? "gpu.1" : any_text();
}

Provider any_provider() {
  const ProviderSpec& spec = *catalogue()[static_cast<std::size_t>(below(catalogue().size()))];
  Provider provider(spec.label);
  for (const OptionSpec& option : spec.options) {
    if (coin()) provider.options[option.name] = any_value(option);
  }
  if (coin()) provider.raw[any_text()] = any_text();
  try {
    return validated(provider);
  } catch (const Error&) {
    RC_DISCARD("the options contradict each other");
  }
}

Candidate any_candidate() {
  Candidate candidate;
  for (int left = below(3); left > 0; --left) candidate.providers.push_back(any_provider());
  SessionSettings& settings = candidate.settings;
  if (coin()) settings.intra_op_threads = below(9);
  if (coin()) settings.inter_op_threads = below(9);
  if (coin()) settings.cpu_arena = coin();
  if (coin()) settings.optimization = static_cast<Optimization>(below(4));
  if (coin()) settings.spinning = static_cast<Spinning>(below(3));
  if (coin()) settings.memory_pattern = coin();
  if (coin()) settings.fixed_dimensions[any_text()] = 1 + below(9);
  if (coin()) settings.custom_op_libraries = {any_path(), any_path(), any_path()};
  if (coin()) settings.entries[any_text()] = coin() ? any_text() : "";
  if (coin()) candidate.runtime = any_path();
  if (coin()) candidate.plugins["webgpu"] = any_path();
  return candidate;
}

TEST(ProviderJson, AnyCandidateSurvivesTheTripThroughText) {
  const CapturedLog quiet;
  EXPECT_TRUE(rc::check([] {
    const Candidate candidate = any_candidate();
    const std::string text = dump_json(candidate_json(candidate));
    const bool same = read_candidate(parse_json(text, "text"), "text") == candidate;
    if (!same) RC_FAIL(text);
  }));
}

TEST(ProviderJson, ACandidateHasOneSpelling) {
  const auto spelled = [](const char* provider) {
    return dump_json(candidate_json({.providers = {provider_from_json(provider)}}));
  };
  EXPECT_EQ(spelled(R"({"CUDA": {"use_tf32": false, "cudnn_conv_algo_search": "DEFAULT"}})"),
            spelled(R"({"cudnn_conv_algo_search": "default", "kind": "cuda", "use_tf32": false})"));
  EXPECT_EQ(candidate_json({.providers = {"ORT/TensorRT"}}),
            candidate_json({.providers = {"trt"}}));
}

TEST(ProviderJson, EveryFormIsReadAndOneIsWritten) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("CUDA")", R"({"kind":"cuda"})"},
      {R"({"CPU": null})", R"({"kind":"cpu"})"},
      {R"({"TensorRT": {"engine_cache_path": null, "fp16_enable": false}})",
       R"({"kind":"tensorrt","fp16_enable":false})"},
      {R"({"kind": "dnnl", "use_arena": false, "raw": null})",
       R"({"kind":"onednn","arena":false})"},
      {"\xEF\xBB\xBF// note\r\n{\"kind\": \"cuda\", \"raw\": {\"prefer_nhwc\": true, "
       "\"sdpa_kernel\": 2}}",
       R"({"kind":"cuda","raw":{"prefer_nhwc":"1","sdpa_kernel":"2"}})"},
      {R"({"kind": "openvino", "raw": {"load_config": {"CPU": {}}, "new": true}})",
       R"({"kind":"openvino","raw":{"load_config":"{\"CPU\":{}}","new":"true"}})"},
  };
  for (const auto& [given, written] : cases) {
    EXPECT_EQ(to_json(provider_from_json(given)), written);
    EXPECT_EQ(provider_from_json(written), provider_from_json(given));
  }
}

struct Mistake {
  const char* json;
  ErrorCode code;
  const char* says;
};

template <class Reader>
void expect_refused(Reader read, const std::vector<Mistake>& mistakes) {
  for (const Mistake& mistake : mistakes) {
    const Error error = error_of([&] { (void)read(Json::parse(mistake.json), "app.json"); });
    EXPECT_EQ(error.code(), mistake.code) << mistake.json;
    EXPECT_THAT(error.what(), AllOf(HasSubstr(mistake.says), HasSubstr("app.json")));
  }
}

TEST(ProviderJson, MistakesNameTheFileAndTheKey) {
  using enum ErrorCode;
  expect_refused(
      read_provider,
      {{R"({"kind": "cuda", "devce_id": null})", bad_option, "did you mean 'device_id'"},
       {R"({"kind": "cuda", "device_id": "1"})", bad_option, "whole number"},
       {R"({"kind": "cuda", "raw": {"gpu_external_alloc": "4096"}})", bad_option, "an address"},
       {R"({"kind": "cuda", "device_id": 1.5})", bad_option, "and is 1.5"},
       {R"({"kind": "cuda", "device_id": true})", bad_option, "whole number"},
       {R"({"kind": "cuda", "gpu_mem_limit": 9223372036854775808})", bad_option, "whole number"},
       {R"({"kind": "cuda", "use_tf32": [1]})", bad_option, "true or false"},
       {R"({"kind": "dnnl", "arena": true, "use_arena": true})", bad_option, "the same option"},
       {R"({"kind": "cuda", "raw": []})", bad_config, "'raw'"},
       {R"({"kind": "cdua"})", unknown_provider, "did you mean 'cuda'"},
       {R"({"kind": 3})", bad_config, "'kind'"},
       {R"({"device_id": 1})", bad_config, "'kind'"},
       {"[]", bad_config, "'kind'"}});
  expect_refused(read_settings,
                 {{R"({"spining": "never"})", bad_config, "did you mean 'spinning'"},
                  {R"({"intra_op_threads": -1})", bad_option, "from 0"},
                  {R"({"fixed_dimensions": {"n": "4"}})", bad_option, "fixed_dimensions.n"},
                  {R"({"custom_op_libraries": "ops.so"})", bad_config, "array"},
                  {R"({"custom_op_libraries": [1]})", bad_config, "paths"},
                  {"3", bad_config, "'session'"}});
  expect_refused(read_candidate, {{R"({"providers": {}})", bad_config, "'providers'"},
                                  {R"({"runtime": 1})", bad_config, "'runtime'"}});
}

TEST(ProviderJson, SessionSettingsTakePlainJsonValues) {
  const Json json = Json::parse(
      R"({"spinning": false, "optimization": null, "entries": {"a.b": true, "a.c": 4}})");
  EXPECT_EQ(dump_json(settings_json(read_settings(json, "app.json"))),
            R"({"spinning":"never","entries":{"a.b":"1","a.c":"4"}})");
}

}  // namespace
}  // namespace ortwise::test
