#pragma once

#include <cstdint>
#include <vector>

#include "engine/values.hpp"

namespace ortwise::engine {

class Engine;

/// What one caller's runs have in common: the wrappers around its inputs, and output buffers that
/// it has let go of. While shapes stay the same, a run allocates nothing. For one thread at a time.
class Lane {
 public:
  /// Keeps only small outputs, whose shapes the model's signature settles.
  Lane() = default;
  /// For a binding: keeps outputs of any size, and leaves those marked on the device.
  explicit Lane(std::vector<bool> on_device) : bound_(true), on_device_(std::move(on_device)) {}

  /// Throws runtime::Failure. May be used with one engine after another.
  Outputs run(Engine& engine, const Inputs& inputs, OrtRunOptions* options);

 private:
  struct Feed {
    OwnedValue value{nullptr, nullptr};
    /// Null unless `value` wraps these elements in place.
    const void* data = nullptr;
    DType dtype = DType::undefined;
    Shape shape;
    /// Keeps a copy from the device alive.
    Tensor downloaded;
  };

  void move_to(const Engine& engine);
  void feed(Engine& engine, const Inputs& inputs);
  [[nodiscard]] Outputs* free_slot();
  void execute(Engine& engine, OrtRunOptions* options);
  [[nodiscard]] Value take(Engine& engine, std::size_t index);
  Outputs run_into(Outputs& slot, Engine& engine, OrtRunOptions* options);
  Outputs run_fresh(Engine& engine, OrtRunOptions* options);

  bool bound_ = false;
  std::vector<bool> on_device_;

  std::uint64_t engine_serial_ = 0;
  bool leaves_on_device_ = false;
  /// Per output: whether ONNX Runtime may be handed an old buffer for it.
  std::vector<bool> reusable_;
  std::vector<Feed> feeds_;
  std::vector<const char*> input_names_;
  std::vector<const OrtValue*> input_values_;
  std::vector<OrtValue*> fetches_;
  /// Earlier results for the present input shapes.
  std::vector<Outputs> slots_;
};

}  // namespace ortwise::engine
