#include <algorithm>
#include <cstdint>
#include <fstream>

#include <gtest/gtest.h>

#include <ortwise/ortwise.hpp>

#include "support/graphs.hpp"
#include "support/support.hpp"

#ifdef __linux__

namespace ortwise::test {
namespace {

// The kernel marks a range with "hg" once it has been advised to use huge pages there.
bool is_advised(const void* memory) {
  const auto address = reinterpret_cast<std::uintptr_t>(memory);
  std::ifstream ranges("/proc/self/smaps");
  bool inside = false;
  for (std::string line; std::getline(ranges, line);) {
    if (inside && line.starts_with("VmFlags:")) return line.find(" hg") != std::string::npos;
    const auto dash = line.find('-');
    if (dash > line.find(' ')) continue;
    inside = std::stoull(line, nullptr, 16) <= address &&
             address < std::stoull(line.substr(dash + 1), nullptr, 16);
  }
  return false;
}

TEST(CpuAllocator, WithoutAnArenaLargeTensorsAskForHugePages) {
  constexpr std::int64_t size = 10'000'000;
  const Path file = Graph()
                        .input("x", DType::float32, {"n"})
                        .node("Neg", {"x"}, {"y"})
                        .output("y", DType::float32)
                        .save();
  const std::vector<float> ones(size, 1);
  const bool kernel_has_them = exists(Path("/sys/kernel/mm/transparent_hugepage"));
  for (const char* name : {"cpu", "oldest"}) {
    for (const bool arena : {false, true}) {
      const Options options{.session = {.cpu_arena = arena}, .runtime = {real_runtime(name)}};
      const Outputs outputs = Session::open(file, options).run({{"x", Tensor::view(ones, {size})}});
      const auto values = outputs[0].data<float>();
      EXPECT_EQ(std::ranges::count(values, -1.0F), size);
      EXPECT_EQ(is_advised(&values[size / 2]), kernel_has_them && !arena) << name;
    }
  }
}

}  // namespace
}  // namespace ortwise::test

#endif
