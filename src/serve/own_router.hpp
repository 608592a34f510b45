#pragma once

#include <atomic>

#include "serve/router.hpp"
#include "support/base/fork.hpp"

namespace ortwise::session {

/// A Router that belongs to this process. A forked child never touches the one that it inherited,
/// whose threads are gone and whose locks may be held; it opens its own on first use. Thread-safe.
class OwnRouter {
 public:
  OwnRouter(Model model, const Options& options);
  OwnRouter(const OwnRouter&) = delete;
  OwnRouter& operator=(const OwnRouter&) = delete;
  ~OwnRouter();

  Router* operator->() {
    Opened* opened = opened_.load(std::memory_order_acquire);
    return &(opened->generation == fork_generation() ? opened : reopen(opened))->router;
  }

  [[nodiscard]] const Model& model() const { return model_; }

 private:
  struct Opened {
    unsigned generation;
    Router router;
  };

  Opened* reopen(Opened* inherited);

  Model model_;
  /// Without what the caller has promised only for the time of opening.
  Options options_;
  std::atomic<Opened*> opened_;
};

}  // namespace ortwise::session
