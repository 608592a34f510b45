// ortwise_fuzz --target=NAME [libFuzzer's flags] CORPUS...

#include <cstddef>
#include <cstdint>
#include <span>

#include "structure.hpp"
#include "targets.hpp"

namespace {

std::string_view name;
ortwise::fuzz::Target target = nullptr;

}  // namespace

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  constexpr std::string_view flag = "--target=";
  for (const std::string_view argument : std::span(*arguments, static_cast<std::size_t>(*count))) {
    if (argument.starts_with(flag)) name = argument.substr(flag.size());
  }
  target = ortwise::fuzz::target_named(name);
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  const auto blindly = [](std::string& part) {
    constexpr std::size_t growth = 128;
    const std::size_t used = part.size();
    part.resize(used + growth);
    part.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(part.data()), used, part.size()));
  };
  std::string bytes(reinterpret_cast<const char*>(data), size);
  ortwise::fuzz::Chance chance(seed);
  ortwise::fuzz::mutate(name, bytes, chance, blindly);
  return bytes.copy(reinterpret_cast<char*>(data), most);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ortwise::fuzz::accepts(target, {reinterpret_cast<const char*>(data), size});
  return 0;
}
