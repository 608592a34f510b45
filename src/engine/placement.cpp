#include "engine/placement.hpp"

#include <algorithm>
#include <span>

#include "machine/providers/catalogue.hpp"
#include "machine/runtime/ort_log.hpp"
#include "support/base/text.hpp"

namespace ortwise::engine {
namespace {

constexpr int assignment_api = 24;

using Share = PlacementRecorder::Share;
using Shares = PlacementRecorder::Shares;

Shares assigned(const runtime::Runtime& runtime, const OrtSession* session) {
  if (runtime.api_version() < assignment_api) return {};
  const OrtApi& api = runtime.api();
  const OrtEpAssignedSubgraph* const* subgraphs = nullptr;
  std::size_t count = 0;
  if (OrtStatus* status = api.Session_GetEpGraphAssignmentInfo(session, &subgraphs, &count)) {
    api.ReleaseStatus(status);
    return {};
  }
  Shares shares;
  for (const OrtEpAssignedSubgraph* subgraph : std::span(subgraphs, count)) {
    const char* name = nullptr;
    const OrtEpAssignedNode* const* nodes = nullptr;
    std::size_t node_count = 0;
    runtime.check(api.EpAssignedSubgraph_GetEpName(subgraph, &name));
    runtime.check(api.EpAssignedSubgraph_GetNodes(subgraph, &nodes, &node_count));
    Share& share = shares[name];
    share.nodes += node_count;
    for (const OrtEpAssignedNode* node : std::span(nodes, node_count)) {
      runtime.check(api.EpAssignedNode_GetOperatorType(node, &name));
      ++share.operators[name];
    }
  }
  return shares;
}

template <class Test>
std::size_t count_operators(const Share& share, Test test) {
  std::size_t total = 0;
  for (const auto& [name, count] : share.operators) total += test(name) ? count : 0;
  return total;
}

// Compiled subgraphs have made-up operator names, such as "OpenVINO-EP-subgraph_1". For a
// provider that runs node by node, a new piece starts wherever data comes back from the CPU.
std::size_t partitions(const Share& logged) {
  const std::size_t compiled = count_operators(
      logged, [](const std::string& name) { return name.find_first_of("_-") != name.npos; });
  if (compiled > 0) return compiled;
  return 1 + count_operators(logged, [](const auto& name) { return name == "MemcpyFromHost"; });
}

}  // namespace

void PlacementRecorder::attach(const runtime::Runtime& runtime, OrtSessionOptions* options) {
  const OrtApi& api = runtime.api();
  const auto listen = [](void* self, OrtLoggingLevel severity, const char* category, const char* id,
                         const char* location, const char* message) {
    if (severity == ORT_LOGGING_LEVEL_VERBOSE) {
      static_cast<PlacementRecorder*>(self)->note(message);
    } else if (severity >= runtime::ort_log_level()) {
      runtime::forward_log(nullptr, severity, category, id, location, message);
    }
  };
  runtime.check(api.SetUserLoggingFunction(options, listen, this));
  runtime.check(api.SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_VERBOSE));
  runtime.check(api.AddSessionConfigEntry(options, "session.record_ep_graph_assignment_info", "1"));
}

// " Node(s) placed on [CPUExecutionProvider]. Number of nodes: 7", then "  Cast (name)" lines.
void PlacementRecorder::note(std::string_view line) {
  constexpr std::string_view opening = " placed on [";
  const std::scoped_lock lock(mutex_);
  if (const auto at = line.find(opening); at != line.npos && !line.starts_with("  ")) {
    line.remove_prefix(at + opening.size());
    listing_ = &logged_[std::string(line.substr(0, line.find(']')))];
    listing_->nodes +=
        static_cast<std::size_t>(parse_integer(line.substr(line.rfind(':') + 1)).value_or(0));
  } else if (listing_ != nullptr && line.starts_with("  ")) {
    ++listing_->operators[std::string(trim(line.substr(0, line.find(" ("))))];
  } else {
    listing_ = nullptr;
  }
}

Placement PlacementRecorder::read(const runtime::Runtime& runtime, const OrtSession* session) {
  const Shares by_api = assigned(runtime, session);
  const std::scoped_lock lock(mutex_);
  Placement placement;
  // The log comes later, so it has the last word on whether a provider kept anything.
  for (const auto& [name, logged] : logged_.empty() ? by_api : logged_) {
    const std::size_t copies =
        count_operators(logged, [](const std::string& op) { return op.starts_with("Memcpy"); });
    if (logged.nodes <= copies) continue;
    // Some builds tell the API of only a few of a provider's nodes.
    const bool api_knows = by_api.contains(name) && by_api.at(name).nodes + copies >= logged.nodes;
    const Share& share = api_knows ? by_api.at(name) : logged;
    placement.nodes[providers::token_of(name)] = share.nodes - (api_knows ? 0 : copies);
    if (name == providers::cpu().ort_name) {
      placement.cpu_operators = share.operators;
    } else {
      placement.partitions += partitions(logged);
    }
  }
  return placement;
}

}  // namespace ortwise::engine
