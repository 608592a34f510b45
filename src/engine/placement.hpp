#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include <ortwise/report.hpp>

#include "machine/runtime/runtime.hpp"

namespace ortwise::engine {

/// Finds out which provider took which nodes. It asks two sources, as neither is enough: the
/// assignment API sees inside compiled subgraphs but misses whole providers on some builds, and
/// the verbose log counts a compiled subgraph as one node.
class PlacementRecorder {
 public:
  /// The recorder must outlive the session that is made from these options.
  void attach(const runtime::Runtime& runtime, OrtSessionOptions* options);
  /// Empty if neither source says anything, as in a minimal build.
  [[nodiscard]] Placement read(const runtime::Runtime& runtime, const OrtSession* session);

  struct Share {
    std::size_t nodes = 0;
    std::map<std::string, std::size_t> operators;
  };
  /// By ONNX Runtime's name for the provider.
  using Shares = std::map<std::string, Share>;

 private:
  void note(std::string_view line);

  std::mutex mutex_;
  Shares logged_;
  Share* listing_ = nullptr;
};

}  // namespace ortwise::engine
