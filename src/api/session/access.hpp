#pragma once

#include <string>
#include <vector>

#include <ortwise/session.hpp>

namespace ortwise {

namespace serve {
class Supervisor;
}

/// The way into a session for what serves programs that were written for ONNX Runtime.
struct SessionAccess {
  [[nodiscard]] static serve::Supervisor& supervisor(const Session& session);

  /// The outputs in `on_device` stay on the accelerator, if one with its own memory serves.
  /// Inputs that the graph never reads may be left out.
  static Outputs run(const Session& session, const Inputs& given,
                     const std::vector<std::string>& on_device, const RunOptions& options);
};

}  // namespace ortwise
