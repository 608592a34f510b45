// fuzz_mutations TARGET COUNT SEED...: gives a target each seed, and COUNT mutations of them that
// are the same on every run. It leaves an input that fails in ./finding.

#include <array>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "structure.hpp"
#include "targets.hpp"

namespace ortwise::fuzz {
namespace {

using namespace std::string_view_literals;

constexpr auto awkward = std::to_array<std::string_view>(
    {"\0"sv, "\x7F", "\x80", "\xFF", "\xFF\xFF\xFF\x7F", "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F",
     "-", "0", "99999999999999999999", "e99", ".5", "null", "[]", "{}", "../", "\n"});

class Mutator {
 public:
  Mutator(std::string_view target, const std::vector<std::string>& seeds)
      : target_(target), seeds_(seeds) {}

  std::string next() {
    std::string bytes = seed();
    for (std::size_t left = 1 + below(3); left > 0; --left) {
      mutate(target_, bytes, chance_, [&](std::string& part) { change(part); });
    }
    return bytes;
  }

 private:
  std::size_t below(std::size_t limit) { return chance_.below(limit); }
  const std::string& seed() { return chance_.among(seeds_); }

  void change(std::string& bytes) {
    if (bytes.empty()) return;
    const std::size_t at = below(bytes.size());
    const std::string_view word = chance_.among(awkward);
    const std::string& other = seed();
    const std::size_t from = below(other.size() + 1);
    switch (below(8)) {
      case 0: bytes.resize(at); break;
      case 1: bytes.erase(at, 1 + below(8)); break;
      case 2: bytes.insert(at, word); break;
      case 3: bytes.insert(at, other, from, below(32)); break;
      case 4: bytes.replace(at, word.size(), word); break;
      case 5: bytes[at] = static_cast<char>(below(256)); break;
      default: bytes[at] = static_cast<char>(bytes[at] ^ (1 << below(8)));
    }
  }

  std::string_view target_;
  const std::vector<std::string>& seeds_;
  Chance chance_{1};
};

int run(const std::vector<std::string>& arguments) {
  expect(arguments.size() > 3, "a target, a count and seeds are given");
  const Target target = target_named(arguments[1]);
  const auto attempt = [&](const std::string& bytes) {
    try {
      // A copy of the exact size, so that a sanitizer sees a read past the end.
      const std::vector<char> exact(bytes.begin(), bytes.end());
      return accepts(target, {exact.data(), exact.size()});
    } catch (const std::exception&) {
      put("finding", bytes);
      throw;
    }
  };
  std::vector<std::string> seeds;
  std::size_t accepted = 0;
  for (std::size_t i = 3; i < arguments.size(); ++i) {
    if (!attempt(seeds.emplace_back(os::read_file(arguments[i])))) {
      fmt::print("refused {}\n", arguments[i]);
    }
  }
  Mutator mutator(arguments[1], seeds);
  for (auto left = std::stoul(arguments[2]); left > 0; --left) {
    if (attempt(mutator.next())) ++accepted;
  }
  fmt::print("accepted {}\n", accepted);
  return 0;
}

}  // namespace
}  // namespace ortwise::fuzz

int main(int count, char** arguments) {
  try {
    return ortwise::fuzz::run({arguments, arguments + count});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
