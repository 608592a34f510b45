#include "support/os/system.hpp"

#include <chrono>
#include <thread>

#include "support/base/text.hpp"

namespace ortwise::os {

std::string_view architecture() {
#ifdef __x86_64__
  return "x86_64";
#elif defined(__aarch64__)
  return "aarch64";
#elif defined(__i386__)
  return "x86";
#elif defined(__arm__)
  return "arm";
#elif defined(__riscv)
  return "riscv64";
#else
  return "unknown";
#endif
}

std::optional<std::string> variable(const std::string& name) {
  std::string value(trim(raw_variable(name).value_or("")));
  if (value.empty()) return std::nullopt;
  return value;
}

std::vector<Path> path_list(const std::string& name) {
  const auto items = split(variable(name).value_or(""), platform() == "windows" ? ';' : ':');
  return {items.begin(), items.end()};
}

// Other threads' CPU time is counted only at the scheduler's tick, hence the length of the nap.
void wait_until_idle() {
  const int nap_ms = platform() == "windows" ? 20 : 5;
  for (int slept = 0; slept < 500; slept += nap_ms) {
    const double before = process_cpu_seconds();
    std::this_thread::sleep_for(std::chrono::milliseconds(nap_ms));
    if (process_cpu_seconds() - before < 0.001) return;
  }
}

}  // namespace ortwise::os
