#include "support/base/hash.hpp"

#include <cstdint>
#include <new>

#include <fmt/core.h>
#include <xxhash.h>
#ifdef ORTWISE_XXHASH_DISPATCH
// Picks AVX2 or AVX-512 at run time, which doubles the speed of checksumming a model.
#include <xxh_x86dispatch.h>
#endif

namespace ortwise {

Hasher::Hasher() : state_(XXH3_createState(), XXH3_freeState) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

Hasher& Hasher::add(std::span<const std::byte> bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

Hasher& Hasher::add_field(std::string_view text) {
  const std::uint64_t size = text.size();
  return add(std::as_bytes(std::span(&size, 1))).add(std::as_bytes(std::span(text)));
}

std::string Hasher::hex() const {
  const XXH128_hash_t digest = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
}

std::string hash_text(std::string_view text) { return Hasher().add_field(text).hex(); }

}  // namespace ortwise
