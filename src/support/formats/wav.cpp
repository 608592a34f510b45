#include "support/formats/wav.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include <fmt/core.h>

#include <ortwise/error.hpp>

namespace ortwise::formats {
namespace {

constexpr std::uint64_t sample_size = 2;
// What the first size field counts besides the samples.
constexpr std::uint64_t header_rest = 36;
constexpr std::uint64_t most_samples = (UINT32_MAX - header_rest) / sample_size;

void append_little_endian(std::string& bytes, std::uint64_t value, unsigned size) {
  for (unsigned byte = 0; byte < size; ++byte) bytes += static_cast<char>(value >> (8 * byte));
}

std::string header(int sample_rate, std::uint64_t samples) {
  const auto rate = static_cast<std::uint64_t>(sample_rate);
  std::string bytes = "RIFF";
  append_little_endian(bytes, header_rest + (samples * sample_size), 4);
  bytes += "WAVEfmt ";
  append_little_endian(bytes, 16, 4);  // the size of this chunk
  append_little_endian(bytes, 1, 2);   // PCM
  append_little_endian(bytes, 1, 2);   // channels
  append_little_endian(bytes, rate, 4);
  append_little_endian(bytes, rate * sample_size, 4);
  append_little_endian(bytes, sample_size, 2);
  append_little_endian(bytes, sample_size * 8, 2);
  bytes += "data";
  append_little_endian(bytes, samples * sample_size, 4);
  return bytes;
}

}  // namespace

WavWriter::WavWriter(const os::Path& file, int sample_rate)
    : file_(file), sample_rate_(sample_rate) {
  if (sample_rate <= 0) {
    throw Error(ErrorCode::usage, "cannot write " + file.string(),
                fmt::format("the sample rate should be positive, and is {}", sample_rate),
                "give the model's rate, such as 24000");
  }
  file_.write(header(sample_rate_, 0));
}

void WavWriter::write(std::span<const float> samples) {
  if (samples_ + samples.size() > most_samples) {
    throw Error(ErrorCode::io, "the audio is too long for a WAV file",
                fmt::format("the format holds at most {} samples", most_samples),
                "write it in several parts");
  }
  std::string bytes;
  bytes.reserve(samples.size() * sample_size);
  for (const float sample : samples) {
    if (!std::isfinite(sample)) {
      throw Error(ErrorCode::run_failed, "the audio cannot be written as WAV",
                  fmt::format("sample {} is {}, which 16-bit audio cannot hold",
                              samples_ + (bytes.size() / sample_size), sample),
                  "try --provider cpu and a float32 model, in case half precision overflowed; "
                  "an .npy output keeps the samples as they are");
    }
    const float clipped = std::clamp(sample, -1.F, 1.F);
    append_little_endian(bytes, static_cast<std::uint64_t>(std::lrint(clipped * 32767)), 2);
  }
  file_.write(bytes);
  samples_ += samples.size();
}

void WavWriter::commit() {
  const std::string bytes = header(sample_rate_, samples_);
  file_.write_at(0, std::as_bytes(std::span(bytes)));
  file_.commit();
}

}  // namespace ortwise::formats
