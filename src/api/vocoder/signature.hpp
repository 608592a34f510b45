#pragma once

#include <cstddef>
#include <string>

#include <ortwise/model.hpp>
#include <ortwise/vocoder.hpp>

namespace ortwise::vocoder {

/// What a model says about itself as a vocoder.
struct Signature {
  VocoderConfig config;
  std::string input;
  /// 0 if the model takes any number.
  std::size_t fixed_frames = 0;

  [[nodiscard]] Shape shape(std::size_t frames) const {
    return {1, static_cast<std::int64_t>(frames), config.codebooks};
  }
};

/// Throws bad_model unless it takes codes first, and gives audio and then its length.
[[nodiscard]] Signature read_signature(const ModelInfo& model);

}  // namespace ortwise::vocoder
