#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <ortwise/vocoder.hpp>

#include "api/vocoder/sessions.hpp"
#include "api/vocoder/signature.hpp"

namespace ortwise {
namespace vocoder {

using Codes = std::span<const std::int32_t>;

/// The result of one run.
struct Audio {
  /// All that the model produced, the padding's share included.
  Tensor produced;
  /// The part of that within the model's reported length.
  std::span<const float> samples;
  /// The frames that the model was given.
  std::size_t frames = 0;
};

/// Unset stays unset, and 0 becomes 1. Throws usage for a negative count.
[[nodiscard]] std::optional<int> checked_threads(std::optional<int> threads);

}  // namespace vocoder

/// What whole and streamed decoding share. Thread-safe.
class Vocoder::Impl {
 public:
  Impl(const Model& model, const Options& options);

  /// Appends the whole frames in `codes` to `kept`, but for padding. Throws bad_input, and appends
  /// nothing, if an id is out of range; the message counts frames from `first_frame`.
  void take_frames(vocoder::Codes codes, std::size_t first_frame,
                   std::vector<std::int32_t>& kept) const;

  /// Pads `codes` to `frames` frames, or to the model's fixed number, and runs the model.
  [[nodiscard]] vocoder::Audio run(vocoder::Codes codes, std::size_t frames,
                                   std::optional<int> threads, const RunOptions& options);

  [[nodiscard]] const VocoderConfig& config() const { return signature_.config; }
  [[nodiscard]] std::size_t codebooks() const {
    return static_cast<std::size_t>(config().codebooks);
  }
  [[nodiscard]] Report report() const { return sessions_.report(); }

 private:
  vocoder::Signature signature_;
  vocoder::Sessions sessions_;
};

}  // namespace ortwise
