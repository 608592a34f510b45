// ortwise_fuzz --target=NAME [libFuzzer's flags] CORPUS...

#include <cstddef>
#include <cstdint>
#include <span>

#include "targets.hpp"

namespace {

ortwise::fuzz::Target target = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  constexpr std::string_view flag = "--target=";
  std::string_view name;
  for (const std::string_view argument : std::span(*arguments, static_cast<std::size_t>(*count))) {
    if (argument.starts_with(flag)) name = argument.substr(flag.size());
  }
  target = ortwise::fuzz::target_named(name);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ortwise::fuzz::accepts(target, {reinterpret_cast<const char*>(data), size});
  return 0;
}
