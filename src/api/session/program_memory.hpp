#pragma once

#include <compare>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include <ortwise/session.hpp>

namespace ortwise::engine {
class DeviceLink;
class Engine;
}  // namespace ortwise::engine

namespace ortwise::session {

struct DevicePlace {
  /// As ONNX Runtime names that memory.
  std::string memory;
  int id = 0;

  friend auto operator<=>(const DevicePlace&, const DevicePlace&) = default;
};

/// Reaches the device memory that a program binds to a session. That goes on working when another
/// provider serves, at the price of copies. Thread-safe. Throws Error.
class ProgramMemory {
 public:
  /// `runtime` is the one that the memory belongs to. It is empty where any can reach it.
  explicit ProgramMemory(Session session, std::filesystem::path runtime = {})
      : session_(std::move(session)), runtime_(std::move(runtime)) {}

  [[nodiscard]] Tensor borrow(const DevicePlace& place, DType dtype, Shape shape, void* address);
  /// The tensor itself if it is there already.
  [[nodiscard]] Tensor upload(const DevicePlace& place, const Tensor& tensor);
  /// Waits for the program's own work on that device.
  void synchronize(const DevicePlace& place);
  /// One whose session has an allocator for that memory.
  [[nodiscard]] std::shared_ptr<engine::Engine> engine_at(const DevicePlace& place);

 private:
  const Session session_;
  const std::filesystem::path runtime_;
  std::mutex mutex_;
  /// Engines without a model to speak of, for the places that the session itself does not reach.
  std::map<DevicePlace, std::shared_ptr<engine::Engine>> spare_;
};

/// Fills a buffer that the program has given for that output. Either may be on a device.
/// Throws bad_input unless they agree in type and shape.
void write_output(const std::string& name, const Tensor& output, const Tensor& buffer);

}  // namespace ortwise::session
