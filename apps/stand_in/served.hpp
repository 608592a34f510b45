#pragma once

#include <memory>
#include <mutex>
#include <span>

#include "stand_in/session_options.hpp"
#include "stand_in/table.hpp"
#include "stand_in/values.hpp"

namespace ortwise::stand_in {

/// One of the program's sessions, which ortwise serves. Thread-safe.
class Served {
 public:
  /// Throws what `Session::open` does.
  Served(const Model& model, const Options& options);
  Served(const Served&) = delete;
  Served& operator=(const Served&) = delete;
  ~Served();

  /// What the program holds: a real session on its own runtime, which answers all but the runs. It
  /// is the one that serves at first, unless that is another runtime's or takes other inputs.
  [[nodiscard]] OrtSession* handle() const;
  [[nodiscard]] const Session& session() const { return session_; }
  [[nodiscard]] session::ProgramMemory& memory() { return memory_; }

  struct Feed {
    const char* name;
    const OrtValue* value;
  };
  struct Fetch {
    const char* name;
    /// The program's, to be filled. Null if one is to be made.
    OrtValue* buffer = nullptr;
    /// Where to make it, if not in main memory.
    std::optional<session::DevicePlace> device;
    /// The buffer is an earlier run's output, and gives way to a new one if it does not fit.
    bool is_reused = false;
  };
  /// Gives a value for each fetch, which is null where its buffer was filled.
  [[nodiscard]] std::vector<engine::OwnedValue> run(const OrtRunOptions* options,
                                                    std::span<const Feed> feeds,
                                                    std::span<const Fetch> fetches);

  /// Another handle on the same elements, which keeps them alive.
  [[nodiscard]] engine::OwnedValue share(const OrtValue* value) const;

 private:
  [[nodiscard]] std::shared_ptr<engine::Engine> own_cpu();
  [[nodiscard]] Value borrow(const OrtValue* value);
  [[nodiscard]] engine::OwnedValue deliver(const Outputs& outputs, const Fetch& fetch);
  [[nodiscard]] std::vector<engine::OwnedValue> run_unchecked(const OrtRunOptions* options,
                                                              std::span<const Feed> feeds,
                                                              std::span<const Fetch> fetches);

  const EnvironmentUse environment_;
  const Session session_;
  session::ProgramMemory memory_;
  std::mutex mutex_;
  std::shared_ptr<engine::Engine> own_cpu_;
  std::shared_ptr<engine::Engine> held_;
};

}  // namespace ortwise::stand_in
