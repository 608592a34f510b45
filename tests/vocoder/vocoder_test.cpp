#include <unistd.h>

#include <array>
#include <set>
#include <thread>

#include <gmock/gmock.h>

#include <ortwise/provider_options.hpp>
#include <ortwise/vocoder.hpp>

#include "fake_ort/fake.hpp"
#include "support/graphs.hpp"
#include "support/os/system.hpp"
#include "support/support.hpp"

namespace ortwise::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Codes = std::vector<std::int32_t>;
using Audio = std::vector<float>;

constexpr std::size_t codebooks = 2;
constexpr std::size_t samples_per_frame = 4;

Tensor ints(Ints values) {
  const Shape shape{std::ssize(values)};
  return Tensor::from(std::move(values), shape);
}

// Sample k of a frame is k + 1 times the sum of all ids so far. So it is causal, every frame of
// context matters, and the results are exact. The outputs are left to the caller.
Graph causal_body(DType ids = DType::int64, const Dim& frames = "frames") {
  return Graph()
      .metadata("num_quantizers", "2")
      .metadata("decode_upsample_rate", "4")
      .metadata("output_sample_rate_hz", "8000")
      .input("ids", ids, {"batch", frames, 2})
      .initializer("zero", Tensor::from<float>({0}, {}))
      .initializer("one", Tensor::from<std::int64_t>({1}, {}))
      .initializer("weights", Tensor::from<float>({1, 2, 3, 4, 1, 2, 3, 4}, {2, 4}))
      .initializer("axes", ints({1, 2}))
      .initializer("half_a_frame", ints({2}))
      .node("Cast", {"ids"}, {"signed"}, {{"to", 1}})
      .node("Relu", {"signed"}, {"clipped"})
      .node("CumSum", {"clipped", "one"}, {"so_far"})
      .node("MatMul", {"so_far", "weights"}, {"frames"})
      .node("Flatten", {"frames"}, {"audio"})
      .node("GreaterOrEqual", {"signed", "zero"}, {"real"})
      .node("Cast", {"real"}, {"ones"}, {{"to", 7}})
      .node("ReduceSum", {"ones", "axes"}, {"count"}, {{"keepdims", 0}})
      .node("Mul", {"count", "half_a_frame"}, {"length"});
}

Graph with_outputs(Graph body, const std::string& audio = "audio",
                   const std::string& length = "length") {
  return body.output(audio, DType::float32, {"batch", "samples"}).output(length, DType::int64);
}

Vocoder open(const Graph& graph = with_outputs(causal_body()), const Options& options = {}) {
  return Vocoder::open(graph.save(), options);
}

Codes some_codes(std::size_t frames) {
  Codes codes(frames * codebooks);
  for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = static_cast<int>(1 + (i * i % 11));
  return codes;
}

Audio whole(const Vocoder& vocoder, const Codes& codes, std::optional<int> threads = {}) {
  return vocoder.decode(codes, codes.size() / codebooks, threads);
}

Audio streamed(VocoderStream& stream, const Codes& codes, std::size_t frames_a_push = 3) {
  Audio audio;
  const auto add = [&](const Audio& part) { audio.insert(audio.end(), part.begin(), part.end()); };
  for (std::span rest(codes); !rest.empty();) {
    const std::size_t count = std::min(rest.size(), frames_a_push * codebooks);
    add(stream.push(rest.first(count)));
    rest = rest.subspan(count);
  }
  add(stream.flush());
  return audio;
}

Audio streamed(const Vocoder& vocoder, const Codes& codes, const StreamOptions& options) {
  VocoderStream stream = vocoder.stream(options);
  return streamed(stream, codes);
}

std::string refusal(const std::function<void()>& action) { return error_of(action).what(); }

TEST(Vocoder, MetadataOverridesTheConfig) {
  const VocoderConfig config =
      open(with_outputs(causal_body()).metadata("codebook_size", "9")).config();
  EXPECT_THAT((std::array{config.sample_rate, config.codebooks, config.samples_per_frame,
                          config.codebook_size, config.decoder_width}),
              ElementsAre(8000, 2, 4, 9, 1536));
  for (const char* bad : {"0", "-4", "12.5", "", "99999999999"}) {
    EXPECT_THAT(refusal([&] { open(with_outputs(causal_body()).metadata("codebook_size", bad)); }),
                HasSubstr("bad 'codebook_size'"));
  }
}

TEST(Vocoder, DecodesFrameByFrame) {
  for (const Graph& body :
       {causal_body(), causal_body(DType::int32), causal_body(DType::int64, 5)}) {
    const Vocoder vocoder = open(with_outputs(body));
    EXPECT_EQ(vocoder.label(), "ORT/CPU");
    EXPECT_THAT(whole(vocoder, {1, 2, 3, 4}), ElementsAre(3, 6, 9, 12, 10, 20, 30, 40));
    EXPECT_THAT(whole(vocoder, {1, 0, 0, 0}), ElementsAre(1, 2, 3, 4, 1, 2, 3, 4));
    EXPECT_THAT(whole(vocoder, {}), IsEmpty());
  }
}

TEST(Vocoder, PaddingGivesNoAudioWhereverItIs) {
  const Vocoder vocoder = open();
  const Codes padded{-1, -1, 1, 2, -1, 7, 3, 4, -1, -1};
  EXPECT_EQ(whole(vocoder, padded), whole(vocoder, {1, 2, 3, 4}));
  EXPECT_EQ(streamed(vocoder, padded, {.chunk = 1}), whole(vocoder, padded));
  EXPECT_THAT(whole(vocoder, {-1, -1}), IsEmpty());
}

TEST(Vocoder, TheReportedLengthIsClamped) {
  const auto size_with = [](const Ints& length) {
    const Graph body = causal_body().initializer("told", ints(length));
    return whole(open(with_outputs(body, "audio", "told")), some_codes(2)).size();
  };
  EXPECT_EQ(size_with({5}), 5);
  EXPECT_EQ(size_with({-3}), 0);
  EXPECT_EQ(size_with({INT64_MAX}), 8);
  EXPECT_EQ(size_with({}), 8);
}

TEST(Vocoder, BadCodesAreExplained) {
  const Vocoder vocoder = open();
  const Codes codes{1, 2, 3, 4};
  EXPECT_THAT(refusal([&] { (void)vocoder.decode(codes, 3); }), HasSubstr("expected 6 codes"));
  EXPECT_THAT(refusal([&] { (void)vocoder.decode(codes, 0); }), HasSubstr("expected 0 codes"));
  // Twice this wraps around to the number of codes.
  EXPECT_THAT(refusal([&] { (void)vocoder.decode(codes, (SIZE_MAX / 2) + 3); }),
              HasSubstr("overflows"));
  EXPECT_THAT(refusal([&] { whole(vocoder, {1, 2047, 3, 2048}); }), HasSubstr("frame 1 has"));
  EXPECT_THAT(refusal([&] { whole(vocoder, {-2, 0}); }), HasSubstr("-2 came"));
  EXPECT_THAT(refusal([&] { whole(vocoder, codes, -1); }), HasSubstr("-1 threads"));
  EXPECT_THAT(refusal([&] { whole(open(with_outputs(causal_body(DType::int64, 1))), codes); }),
              HasSubstr("too many frames"));
}

TEST(Vocoder, OtherModelsAreRefusedAtOnce) {
  const Graph no_input = Graph().initializer("audio", ints({1})).initializer("length", ints({1}));
  EXPECT_THAT(refusal([&] { open(with_outputs(no_input)); }), HasSubstr("it has 0"));
  EXPECT_THAT(refusal([] { open(causal_body().output("audio", DType::float32)); }),
              HasSubstr("expected two outputs"));
  EXPECT_THAT(refusal([] { open(with_outputs(causal_body(DType::float32))); }),
              HasSubstr("'ids' is float32"));
  const Graph no_metadata = Graph()
                                .input("ids", DType::int64, {1, "frames", 8})
                                .node("Cast", {"ids"}, {"audio"}, {{"to", 1}})
                                .node("Shape", {"ids"}, {"length"});
  EXPECT_THAT(refusal([&] { open(with_outputs(no_metadata)); }),
              HasSubstr("expected 16 codebooks"));
}

TEST(Stream, FullContextReproducesTheWholeDecode) {
  const Vocoder vocoder = open();
  const Codes codes = some_codes(70);
  const Audio expected = whole(vocoder, codes);
  for (const std::size_t chunk : std::initializer_list<std::size_t>{1, 8, 70, SIZE_MAX}) {
    EXPECT_EQ(streamed(vocoder, codes, {.chunk = chunk, .context = 70}), expected);
    VocoderStream stream = vocoder.stream({.chunk = chunk, .context = SIZE_MAX, .crossfade = 3});
    EXPECT_EQ(streamed(stream, codes, 1), expected);
    EXPECT_EQ(streamed(stream, codes, 70), expected) << "a flush should start afresh";
  }
}

TEST(Stream, EachChunkFollowsItsContext) {
  const Vocoder vocoder = open();
  const Codes codes = some_codes(23);
  for (const std::ptrdiff_t context : {0, 3, 7}) {
    Audio expected;
    for (std::ptrdiff_t start = 0; start < 23; start += 5) {
      const std::ptrdiff_t first = std::max<std::ptrdiff_t>(start - context, 0);
      const std::ptrdiff_t last = std::min<std::ptrdiff_t>(start + 5, 23);
      const Audio part = whole(vocoder, {codes.begin() + (2 * first), codes.begin() + (2 * last)});
      expected.insert(expected.end(), part.begin() + (4 * (start - first)), part.end());
    }
    EXPECT_EQ(streamed(vocoder, codes, {.chunk = 5, .context = static_cast<std::size_t>(context)}),
              expected);
  }
}

TEST(Stream, ACrossfadeBlendsTheEndOfAChunkWithTheNextOnesContext) {
  VocoderStream stream = open().stream({.chunk = 2, .context = 1, .crossfade = 3});
  EXPECT_THAT(stream.push(Codes{4, 0}), IsEmpty());
  // The second frame is 8 16 24 32 after the first, and 4 8 12 16 without it.
  EXPECT_THAT(stream.push(Codes{4, 0}), ElementsAre(4, 8, 12, 16, 8));
  EXPECT_THAT(stream.push(Codes{1, 0}), IsEmpty());
  EXPECT_THAT(stream.flush(), ElementsAre(14, 18, 20, 5, 10, 15, 20));
  EXPECT_THAT(stream.flush(), IsEmpty());
}

TEST(Stream, AModelThatTrimsItsAudioLeavesNoGaps) {
  const Graph body =
      causal_body().initializer("trim", ints({3})).node("Sub", {"length", "trim"}, {"less"});
  const Vocoder vocoder = open(with_outputs(body, "audio", "less"));
  const Codes codes = some_codes(11);
  EXPECT_EQ(streamed(vocoder, codes, {.chunk = 2}), whole(vocoder, codes));
}

TEST(Stream, UsesFewShapes) {
  const FakeRuntime fake;
  const Vocoder vocoder = open(with_outputs(causal_body()), {.runtime = {.path = fake.path()}});
  streamed(vocoder, some_codes(203), {.chunk = 10, .context = 90});
  std::set<std::size_t> frames;
  for (const Json& run : fake.cpu_runs()) {
    frames.insert(run["input_elements"].get<std::size_t>() / codebooks);
  }
  EXPECT_THAT(frames, ElementsAre(32, 64, 100));
}

TEST(Stream, MistakesAreExplainedAndLoseNothing) {
  const Vocoder vocoder = open();
  EXPECT_THAT(refusal([&] { (void)vocoder.stream({.chunk = 0}); }), HasSubstr("0 frames"));
  EXPECT_THAT(refusal([&] { (void)vocoder.stream({.context = 1, .crossfade = 5}); }),
              HasSubstr("share 4"));
  VocoderStream stream = vocoder.stream();
  EXPECT_THAT(stream.push(Codes{1, 2, -1, -1}), IsEmpty());
  EXPECT_THAT(refusal([&] { (void)stream.push(Codes{1}); }), HasSubstr("middle of a frame"));
  EXPECT_THAT(refusal([&] { (void)stream.push(Codes{1, 1, 5000, 1}); }), HasSubstr("frame 3 has"));
  EXPECT_EQ(stream.flush().size(), samples_per_frame);

  const Graph other_rate = causal_body().node("Flatten", {"so_far"}, {"slow"});
  EXPECT_THAT(refusal([&] { streamed(open(with_outputs(other_rate, "slow")), {1, 2}, {}); }),
              HasSubstr("decode_upsample_rate"));
}

class Providers : public testing::Test {
 protected:
  void script(const std::string& cuda_rules) const {
    fake_.rescript(R"({"providers": ["CUDAExecutionProvider", "DnnlExecutionProvider"],
                      "behaviour": {"CUDAExecutionProvider": [)" +
                   cuda_rules + "]}}");
  }

  [[nodiscard]] Vocoder open_with(Options options) const {
    options.session.intra_op_threads = 2;
    return open(with_outputs(causal_body()), options);
  }

  /// "THREADS PROVIDER" for each accelerator's session that this process has made.
  [[nodiscard]] Names sessions() const {
    Names made;
    for (const Json& call : fake_.calls("CreateSession")) {
      if (call["pid"] != ::getpid() || call["providers"].empty()) continue;
      made.push_back(call["threads"].dump() + ' ' + call["providers"][0].get<std::string>());
    }
    return made;
  }

  const FakeRuntime fake_;
  const CapturedLog log_;
  const Codes codes_{77, 0};
  const Audio audio_{77, 154, 231, 308};

 private:
  void SetUp() override {
    script("");
    os::set_variable("ORTWISE_RUNTIME_PATH", fake_.folder());
  }
};

TEST_F(Providers, ItsOwnVariablesOutrankTheGeneralOnes) {
  os::set_variable("ORTWISE_PROVIDER", "cpu");
  os::set_variable("QWEN3_TTS_VOCODER_EP_FALLBACK", "coreml,onednn");
  EXPECT_EQ(open_with({}).provider(), "onednn");
  os::set_variable("QWEN3_TTS_VOCODER_EP", "CUDA");
  EXPECT_EQ(open_with({}).label(), "ORT/CUDA");
  os::set_variable("QWEN3_TTS_VOCODER_EP", "coreml");
  EXPECT_THAT(refusal([&] { (void)open_with({}); }), HasSubstr("coreml"));
}

TEST_F(Providers, ThePlatformPolicyIsTheDefault) {
  script(R"({"fault": "create-fails"})");
  const Report report = open_with({}).report();
  EXPECT_EQ(report.source, Source::policy);
  // The default policy would not try it.
  EXPECT_EQ(std::ranges::count(report.attempts, "onednn", &Attempt::provider), 1);
}

TEST_F(Providers, EachThreadCountGetsOneSession) {
  const Vocoder vocoder = open_with({.fallback = {CudaOptions{.device_id = 1}, "cpu"}});
  EXPECT_THAT(sessions(), ElementsAre("2 CUDAExecutionProvider"));
  {
    std::vector<std::jthread> callers;
    for (const int threads : {0, 1, 1, 2, 3, 3}) {
      callers.emplace_back([&, threads] { EXPECT_EQ(whole(vocoder, codes_, threads), audio_); });
    }
  }
  EXPECT_THAT(sessions(),
              testing::UnorderedElementsAre("1 CUDAExecutionProvider", "2 CUDAExecutionProvider",
                                            "3 CUDAExecutionProvider"));
  for (const Json& append : fake_.appends())
    EXPECT_EQ(append["options"], fake_.appends()[0]["options"]);
}

TEST_F(Providers, AllSessionsMoveOnFromAWrongAnswerTogether) {
  script(R"({"fault": "wrong", "if_first_value": 77})");
  // The fault is met first by the session that was opened, and then by a further one.
  for (const int first : {2, 1}) {
    const Vocoder vocoder =
        open_with({.fallback = {CudaOptions{.use_tf32 = false}, "onednn"}, .cache = false});
    EXPECT_EQ(whole(vocoder, {1, 0}, 3).size(), samples_per_frame);
    ASSERT_EQ(vocoder.provider(), "cuda");
    // With no CPU to answer in its place, the call that finds the fault fails.
    EXPECT_EQ(error_of([&] { whole(vocoder, codes_, first); }).code(), ErrorCode::provider_failed);
    ASSERT_TRUE(comes_true([&] { return vocoder.provider() == "onednn"; }));
    for (const int threads : {1, 2, 3}) {
      EXPECT_EQ(whole(vocoder, codes_, threads), audio_);
      EXPECT_EQ(fake_.calls("Run").back()["provider"], "DnnlExecutionProvider");
    }
  }
}

TEST_F(Providers, TheCpuAnswersForAFurtherSessionThatIsWrong) {
  script(R"({"fault": "wrong", "if_first_value": 77})");
  const Vocoder vocoder = open_with({.fallback = {"cuda", "cpu"}});
  for (const int threads : {1, 1, 1, 2, 3}) EXPECT_EQ(whole(vocoder, codes_, threads), audio_);
  // Safer forms of cuda are tried first, which a slow machine has not finished.
  EXPECT_TRUE(comes_true([&] { return vocoder.provider() != "cuda"; }));
  EXPECT_EQ(vocoder.label(), "ORT/CPU");
}

TEST_F(Providers, TheCpuAnswersWhileTheNextProviderLoads) {
  fake_.rescript(R"({"providers": ["CUDAExecutionProvider", "DnnlExecutionProvider"], "behaviour": {
      "CUDAExecutionProvider": [{"fault": "wrong", "if_first_value": 77}],
      "DnnlExecutionProvider": [{"fault": "slow-on-create", "ms": 5000}]}})");
  const Vocoder vocoder = open_with({.fallback = {"cuda", "onednn", "cpu"}});
  for (const int threads : {1, 1, 3}) EXPECT_EQ(whole(vocoder, codes_, threads), audio_);
}

TEST_F(Providers, AMismatchIsAnError) {
  const Vocoder vocoder = open_with({.fallback = {"cuda", "cpu"}});
  script(R"({"fault": "create-fails"})");
  EXPECT_THAT(refusal([&] { whole(vocoder, codes_, 1); }), HasSubstr("the same provider"));
  EXPECT_EQ(whole(vocoder, codes_, 2), audio_);
}

}  // namespace
}  // namespace ortwise::test
