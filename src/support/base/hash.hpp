#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace ortwise {

/// XXH3-128. It detects change and damage; it is no defence against forgery.
class Hasher {
 public:
  Hasher();

  Hasher& add(std::span<const std::byte> bytes);
  /// Adds the length too, so that ("ab", "c") and ("a", "bc") differ.
  Hasher& add_field(std::string_view text);
  [[nodiscard]] std::string hex() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

[[nodiscard]] std::string hash_text(std::string_view text);

}  // namespace ortwise
