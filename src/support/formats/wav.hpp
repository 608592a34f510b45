#pragma once

#include <cstdint>
#include <span>

#include "support/os/files.hpp"

namespace ortwise::formats {

/// Streams mono 16-bit PCM to a file that appears on `commit`. Throws io.
class WavWriter {
 public:
  WavWriter(const os::Path& file, int sample_rate);
  /// Samples outside [-1, 1] are clipped. Throws run_failed for NaN or infinity.
  void write(std::span<const float> samples);
  void commit();

 private:
  os::AtomicFile file_;
  int sample_rate_;
  std::uint64_t samples_ = 0;
};

}  // namespace ortwise::formats
