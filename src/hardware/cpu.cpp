#include "hardware/cpu.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "base/text.hpp"
#include "hardware/cgroups.hpp"
#include "hardware/sysfs.hpp"
#include "os/system.hpp"

namespace ortwise::hardware {
namespace {

constexpr const char* cpu_folder = "sys/devices/system/cpu";

std::vector<int> online_cpus(const os::Path& root) {
  std::vector<int> cpus = parse_cpu_list(read_text(root / cpu_folder / "online"));
  if (!cpus.empty()) return cpus;
  for (const std::string& name : names_in(root / cpu_folder)) {
    const auto number = name.starts_with("cpu") ? parse_integer(name.substr(3)) : std::nullopt;
    if (number) cpus.push_back(static_cast<int>(*number));
  }
  return cpus;
}

// The kernel applies the CPU set to the affinity mask; sandboxes and recordings may not.
std::vector<int> within(std::vector<int> cpus, const std::vector<int>& cpu_set) {
  std::ranges::sort(cpus);
  std::vector<int> both;
  std::ranges::set_intersection(cpus, cpu_set, std::back_inserter(both));
  return both.empty() ? cpus : both;
}

// A CPU whose siblings are unknown counts as a core of its own.
int count_cores(const os::Path& root, const std::vector<int>& cpus) {
  int cores = 0;
  std::set<int> counted;
  for (const int cpu : cpus) {
    if (counted.contains(cpu)) continue;
    ++cores;
    const os::Path folder = root / cpu_folder / ("cpu" + std::to_string(cpu));
    const auto siblings = parse_cpu_list(read_text(folder / "topology/thread_siblings_list"));
    counted.insert(siblings.begin(), siblings.end());
  }
  return cores;
}

std::optional<std::uint64_t> installed_memory(const os::Path& root) {
  const std::string total = field(read_text(root / "proc/meminfo"), "MemTotal");
  const auto kibibytes = parse_integer(total.substr(0, total.find(" kB"))).value_or(0);
  if (kibibytes <= 0 || kibibytes >= std::int64_t{1} << 52) return std::nullopt;
  return static_cast<std::uint64_t>(kibibytes) * 1024;
}

}  // namespace

CpuBudget cpu_budget() {
  CpuBudget budget = cpu_budget("/", os::allowed_cpus());
  if (!budget.memory_bytes) budget.memory_bytes = os::physical_memory_bytes();
  return budget;
}

CpuBudget cpu_budget(const os::Path& root, const std::vector<int>& cpus) {
  const CgroupLimits limits = cgroup_limits(root);
  const std::vector<int> allowed = within(cpus.empty() ? online_cpus(root) : cpus, limits.cpus);
  CpuBudget budget{.allowed = std::max(1, static_cast<int>(allowed.size())),
                   .cores = std::max(1, count_cores(root, allowed)),
                   .quota = limits.quota,
                   .memory_bytes = installed_memory(root)};
  if (const auto limit = limits.memory_bytes) {
    budget.memory_bytes = std::min(budget.memory_bytes.value_or(*limit), *limit);
  }
  return budget;
}

int default_threads(const CpuBudget& budget) {
  // Rounding a quota up would get every thread throttled at once, late in each period.
  const auto cores = static_cast<double>(budget.cores);
  return static_cast<int>(std::max(1.0, std::min(cores, budget.quota.value_or(cores))));
}

}  // namespace ortwise::hardware
