#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <string_view>

namespace ortwise::fuzz {

/// The same on every platform, which the standard's distributions are not.
class Chance {
 public:
  explicit Chance(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::size_t limit) { return engine_() % limit; }
  template <class List>
  const auto& among(const List& list) {
    return list[below(list.size())];
  }

 private:
  std::mt19937_64 engine_;
};

using Change = std::function<void(std::string& bytes)>;

/// Changing bytes blindly breaks nearly all JSON and protobuf at the first check. So half of the
/// time, this changes one value or field of the target's input and keeps the rest well formed.
void mutate(std::string_view target, std::string& bytes, Chance& chance, const Change& blindly);

}  // namespace ortwise::fuzz
