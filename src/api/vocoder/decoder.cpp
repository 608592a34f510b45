#include "api/vocoder/decoder.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <ortwise/error.hpp>

namespace ortwise {
namespace {

constexpr std::int32_t padding = -1;
// Providers are tried on a streaming chunk's worth of generated codes.
constexpr std::size_t trial_frames = StreamOptions().chunk;

Options with_defaults(Options options, const vocoder::Signature& signature) {
  if (options.provider_variable.empty()) options.provider_variable = "QWEN3_TTS_VOCODER_EP";
  if (options.fallback_variable.empty()) {
    options.fallback_variable = "QWEN3_TTS_VOCODER_EP_FALLBACK";
  }
  if (!options.default_policy) options.default_policy = builtin_policy("platform");
  if (options.samples.empty() && signature.fixed_frames == 0) {
    options.shapes.try_emplace(signature.input, signature.shape(trial_frames));
  }
  return options;
}

template <class Id>
void write_padded(vocoder::Codes codes, std::span<Id> input) {
  std::fill(std::ranges::copy(codes, input.begin()).out, input.end(), padding);
}

std::size_t reported_length(const Tensor& length, std::size_t produced) {
  if (length.size() == 0) return produced;
  const std::int64_t reported = length.dtype() == DType::int32 ? length.data<std::int32_t>()[0]
                                                               : length.data<std::int64_t>()[0];
  return std::min(static_cast<std::size_t>(std::max<std::int64_t>(reported, 0)), produced);
}

}  // namespace

std::optional<int> vocoder::checked_threads(std::optional<int> threads) {
  if (threads.value_or(0) < 0) {
    throw Error(ErrorCode::usage, fmt::format("cannot decode on {} threads", threads.value_or(0)),
                "a thread count is 0 or more", "give 1 or more, or leave it unset");
  }
  return threads == 0 ? 1 : threads;
}

Vocoder::Impl::Impl(const Model& model, const Options& options)
    : signature_(vocoder::read_signature(model.info())),
      sessions_(model, with_defaults(options, signature_)) {}

void Vocoder::Impl::take_frames(vocoder::Codes codes, std::size_t first_frame,
                                std::vector<std::int32_t>& kept) const {
  const auto is_bad = [&](std::int32_t id) { return id < padding || id >= config().codebook_size; };
  if (const auto bad = std::ranges::find_if(codes, is_bad); bad != codes.end()) {
    const auto index = static_cast<std::size_t>(bad - codes.begin());
    throw Error(ErrorCode::bad_input,
                fmt::format("frame {} has an id outside codebook {}",
                            first_frame + (index / codebooks()), index % codebooks()),
                fmt::format("expected 0 to {}, or -1 for padding, and {} came",
                            config().codebook_size - 1, *bad),
                "remove control tokens, such as the end of speech, from the codes");
  }
  for (std::size_t start = 0; start < codes.size(); start += codebooks()) {
    const vocoder::Codes frame = codes.subspan(start, codebooks());
    if (frame[0] != padding) kept.insert(kept.end(), frame.begin(), frame.end());
  }
}

vocoder::Audio Vocoder::Impl::run(vocoder::Codes codes, std::size_t frames,
                                  std::optional<int> threads, const RunOptions& options) {
  if (signature_.fixed_frames > 0) frames = signature_.fixed_frames;
  if (codes.size() / codebooks() > frames) {
    throw Error(
        ErrorCode::bad_input, "there are too many frames for the model",
        fmt::format("it takes {} at a time, and {} came", frames, codes.size() / codebooks()),
        "stream them, with a chunk and a context that fit together");
  }
  const Outputs outputs = sessions_.run(threads, [&](const Session& session) {
    // The session keeps a binding's buffers for the next call with as many frames.
    Binding binding = session.bind({{signature_.input, signature_.shape(frames)}});
    Tensor& input = binding.input(0);
    if (input.dtype() == DType::int32) {
      write_padded(codes, input.mutable_data<std::int32_t>());
    } else {
      write_padded(codes, input.mutable_data<std::int64_t>());
    }
    return binding.run(options);
  });
  const auto produced = outputs[0].data<float>();
  return {outputs[0], produced.first(reported_length(outputs[1], produced.size())), frames};
}

}  // namespace ortwise
