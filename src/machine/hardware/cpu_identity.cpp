#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

#include <array>
#include <cstring>

#include <fmt/core.h>

#include "machine/hardware/cpu.hpp"
#include "machine/hardware/sysfs.hpp"
#include "support/base/text.hpp"
#include "support/os/system.hpp"

namespace ortwise::hardware {
namespace {

#if defined(__x86_64__) || defined(__i386__)

struct Registers {
  unsigned a = 0, b = 0, c = 0, d = 0;
};

// All zero for a leaf that the CPU does not have.
Registers cpuid(unsigned leaf, unsigned subleaf = 0) {
  Registers out;
  __get_cpuid_count(leaf, subleaf, &out.a, &out.b, &out.c, &out.d);
  return out;
}

// Feature words also hold bits that microcode updates flip, so only instruction sets are named.
std::string describe_cpu() {
  const std::array brand{cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004)};
  std::array<char, sizeof brand + 1> name{};
  std::memcpy(name.data(), brand.data(), sizeof brand);

  const Registers basic = cpuid(1);
  const Registers extended = cpuid(7);
  const Registers newest = cpuid(7, 1);
  std::string text = fmt::format("{} ({:x})", trim(name.data()), basic.a);
  const auto add = [&](const char* feature, unsigned word, unsigned bit) {
    if (((word >> bit) & 1U) != 0) text += fmt::format(" {}", feature);
  };
  add("sse4.1", basic.c, 19);
  add("avx", basic.c, 28);
  add("fma", basic.c, 12);
  add("f16c", basic.c, 29);
  add("avx2", extended.b, 5);
  add("avx-vnni", newest.a, 4);
  add("avx-vnni-int8", newest.d, 4);
  add("avx-ne-convert", newest.d, 5);
  add("avx512f", extended.b, 16);
  add("avx512dq", extended.b, 17);
  add("avx512bw", extended.b, 30);
  add("avx512vl", extended.b, 31);
  add("avx512-vnni", extended.c, 11);
  add("avx512-bf16", newest.a, 5);
  add("avx512-fp16", extended.d, 23);
  add("amx-bf16", extended.d, 22);
  add("amx-int8", extended.d, 25);
  add("amx-fp16", newest.a, 21);
  add("avx10", newest.d, 19);
  return text;
}

#elif defined(__APPLE__)

std::string describe_cpu() {
  std::array<char, 128> name{};
  std::size_t size = name.size() - 1;
  ::sysctlbyname("machdep.cpu.brand_string", name.data(), &size, nullptr, 0);
  return name.data();
}

#else

std::string describe_cpu() {
  return describe_cpuinfo(Root::live().first_paragraph("proc/cpuinfo"));
}

#endif

}  // namespace

std::string describe_cpuinfo(std::string_view cpuinfo) {
  const std::string_view first = cpuinfo.substr(0, cpuinfo.find("\n\n"));
  std::vector<std::string> values;
  // Arm, RISC-V, POWER, LoongArch and s390. The other lines hold clock rates, which drift.
  for (const char* key : {"model name", "CPU implementer", "CPU part", "CPU variant", "Features",
                          "uarch", "isa", "cpu", "Model Name", "features"}) {
    if (std::string value = field(first, key); !value.empty()) values.push_back(std::move(value));
  }
  return join(values, " ");
}

const std::string& cpu_identity() {
  static const auto& identity =
      *new std::string(fmt::format("{} {}", os::architecture(), describe_cpu()));
  return identity;
}

}  // namespace ortwise::hardware
