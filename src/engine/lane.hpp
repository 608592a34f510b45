#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <ortwise/model.hpp>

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
    std::string name;
    ValueKind kind = ValueKind::none;
    DType dtype = DType::undefined;
    Shape shape;
    /// Keeps a copy from the device alive.
    Value downloaded;
    /// Stands in for a tiny tensor whose address keeps changing.
    Value stand_in;
  };

  struct Slot {
    Outputs outputs;
    /// Ties the feeds to these outputs, so that a run need not look up their names again.
    runtime::Owned<OrtIoBinding> binding{nullptr, nullptr};
  };

  void move_to(const Engine& engine);
  /// True if every input is wrapped just as it was in the last run.
  bool feed(Engine& engine, const Inputs& inputs);
  /// Forgets the earlier results if `input` differs from the last one in more than its values.
  void track(Feed& feed, const Input& input);
  static bool fill_stand_in(Feed& feed, const Tensor& tensor);
  [[nodiscard]] Slot* free_slot();
  void bind(Slot& slot, Engine& engine);
  void execute(Engine& engine, OrtRunOptions* options, bool reusing);
  [[nodiscard]] Value take(Engine& engine, std::size_t index);
  Outputs run_leaving(Engine& engine, OrtRunOptions* options);
  Outputs run_into(Slot& slot, Engine& engine, OrtRunOptions* options);
  Outputs run_fresh(Engine& engine, OrtRunOptions* options);

  bool bound_ = false;
  std::vector<bool> on_device_;

  std::uint64_t engine_serial_ = 0;
  bool leaves_on_device_ = false;
  /// Per output: whether ONNX Runtime may be handed an old buffer for it.
  std::vector<bool> reusable_;
  /// Per output: whether it is an input too, and so may come back as the caller's own memory.
  std::vector<bool> echoes_;
  std::vector<Feed> feeds_;
  std::vector<const char*> input_names_;
  std::vector<const OrtValue*> input_values_;
  std::vector<OrtValue*> fetches_;
  /// Owns what a run has allocated in `fetches_`, until it is taken.
  std::vector<OwnedValue> fresh_;
  /// Earlier results for the present input shapes.
  std::vector<Slot> slots_;
};

/// Whether the model gives one of its inputs back as this output.
[[nodiscard]] bool is_an_input(const Model& model, const ValueInfo& output);

/// If so, what other threads did with the object before letting go of it is over.
template <class T>
[[nodiscard]] bool is_sole_owner(const std::shared_ptr<T>& owner) {
  const bool sole = owner.use_count() == 1;
  if (sole) std::atomic_thread_fence(std::memory_order_acquire);
  return sole;
}

}  // namespace ortwise::engine
