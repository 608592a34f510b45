#include <algorithm>
#include <bit>

#include <fmt/core.h>

#include "machine/schedule/resources.hpp"
#include "machine/schedule/schedulers.hpp"
#include "support/base/text.hpp"

namespace ortwise::schedule {
namespace {

constexpr const char* label_space = "ortwise/";

// Ray refuses "GPU" among the resources; it has an option of its own.
std::string request(const Resource& resource, std::size_t count) {
  if (resource.ray == "GPU") return fmt::format(R"("num_gpus": {})", count);
  // Ray hands out 1, 2, 4 or 8 TPU chips.
  if (resource.ray == "TPU" && count < 8) count = std::bit_ceil(count);
  return fmt::format(R"("resources": {{"{}": {}}})", resource.ray, count * resource.ray_units);
}

}  // namespace

std::string ray_node(const Host& host) {
  // Zeros are given too. Ray's own detection takes any /dev/accel or VFIO device for a TPU.
  std::map<std::string, std::size_t> counts{{"GPU", 0}, {"TPU", 0}};
  for (const Resource& resource : resources_of(host)) counts[resource.ray] += resource.ray_units;
  std::vector<std::string> resources;
  for (const auto& [name, count] : counts) {
    if (!name.empty() && name != "GPU") resources.push_back(fmt::format(R"("{}":{})", name, count));
  }
  std::vector<std::string> labels;
  for (const auto& [name, value] : labels_of(host)) {
    labels.push_back(fmt::format("{}{}={}", label_space, name, value));
  }
  return fmt::format("--num-gpus={} --resources='{{{}}}' --labels={}", counts["GPU"],
                     join(resources, ","), join(labels, ","));
}

std::string ray_job(const Requirement& requirement, const std::vector<Host>& fleet) {
  const std::uint64_t bytes = requirement.min_memory_bytes;
  if (requirement.kind == Requirement::Kind::none) {
    return bytes == 0 ? "{}" : fmt::format(R"({{"memory": {}}})", bytes);
  }
  expect_fleet(requirement, fleet, "Ray");
  const std::vector<Resource> resources = alternatives(requirement, fleet, &Resource::ray);
  std::vector<std::string> lines;
  for (const Resource& resource : resources) {
    std::string options = request(resource, std::max(1U, requirement.min_count));
    std::vector<std::string> types;
    for (const Resource& other : resources) {
      if (bytes > 0 && other.label == resource.label) types.push_back(other.type);
    }
    if (!types.empty()) {
      options += fmt::format(R"x(, "label_selector": {{"{}{}.product": "in({})"}})x", label_space,
                             resource.label, join_distinct(types, ","));
    }
    lines.push_back('{' + options + '}');
  }
  return join_distinct(lines, "\n");
}

}  // namespace ortwise::schedule
