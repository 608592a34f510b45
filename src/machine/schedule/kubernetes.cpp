#include <algorithm>

#include <fmt/core.h>

#include "machine/schedule/resources.hpp"
#include "machine/schedule/schedulers.hpp"
#include "support/base/text.hpp"

namespace ortwise::schedule {
namespace {

// Node Feature Discovery accepts the subdomains of its own namespace without being configured.
constexpr const char* label_space = "ortwise.feature.node.kubernetes.io/";

// Node affinity has "greater than" and no "at least".
std::string at_least(const std::string& label, std::uint64_t least) {
  return fmt::format("            - {{key: {}{}, operator: Gt, values: [\"{}\"]}}", label_space,
                     label, least - 1);
}

std::string pod_spec(const Requirement& requirement, const Resource& resource) {
  const std::uint32_t count = std::max(1U, requirement.min_count);
  std::vector<std::string> lines{
      "containers:",
      "  - name: job",
      "    resources:",
      fmt::format("      limits: {{{}: {}}}", resource.kubernetes, count),
      "affinity:",
      "  nodeAffinity:",
      "    requiredDuringSchedulingIgnoredDuringExecution:",
      "      nodeSelectorTerms:",
      "        - matchExpressions:",
      at_least(resource.label + ".count", count)};
  if (requirement.min_memory_bytes > 0) {
    lines.push_back(
        at_least(resource.label + ".memory-mib", mebibytes_for(requirement.min_memory_bytes)));
  }
  return join(lines, "\n");
}

}  // namespace

std::string kubernetes_node(const Host& host) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : labels_of(host)) {
    lines.push_back(fmt::format("{}{}={}", label_space, name, value));
  }
  return join(lines, "\n");
}

std::string kubernetes_job(const Requirement& requirement, const std::vector<Host>& fleet) {
  if (requirement.kind == Requirement::Kind::none) {
    if (requirement.min_memory_bytes == 0) return "{}";
    return fmt::format(
        "containers:\n  - name: job\n    resources:\n      requests: {{memory: {}Mi}}",
        mebibytes_for(requirement.min_memory_bytes));
  }
  std::vector<std::string> documents;
  for (const Resource& resource : alternatives(requirement, fleet, &Resource::kubernetes)) {
    documents.push_back(pod_spec(requirement, resource));
  }
  return join_distinct(documents, "\n---\n");
}

}  // namespace ortwise::schedule
