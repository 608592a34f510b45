#pragma once

#include <nlohmann/json.hpp>

#include <ortwise/report.hpp>

#include "support/base/json.hpp"

namespace ortwise::engine {

[[nodiscard]] inline Json placement_json(const Placement& placement) {
  return {{"nodes", placement.nodes},
          {"partitions", placement.partitions},
          {"cpu_operators", placement.cpu_operators}};
}

[[nodiscard]] inline Placement read_placement(const Json& json) {
  return {json.at("nodes"), json.at("partitions"), json.at("cpu_operators")};
}

}  // namespace ortwise::engine
