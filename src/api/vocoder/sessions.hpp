#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include <ortwise/session.hpp>

namespace ortwise::vocoder {

/// One session for each thread count, all on one provider. The first is the leader, which alone
/// chooses and falls back. The others are pinned to its provider, and are made again when it
/// moves on. Thread-safe.
class Sessions {
 public:
  using Call = std::function<Outputs(const Session&)>;

  Sessions(Model model, Options options);

  /// Gives `call` the session for that many threads; unset is the leader.
  Outputs run(std::optional<int> threads, const Call& call);

  [[nodiscard]] Report report() const { return leader_.report(); }

 private:
  struct Follower {
    /// Held while the session is made, which keeps no other count's callers waiting.
    std::mutex mutex;
    std::optional<Session> session;
    /// The leader's, when the session was made.
    Provider provider;
  };

  [[nodiscard]] Session follower(int threads, const Provider& provider);
  [[nodiscard]] Options pinned_options(int threads, const Provider& provider) const;

  Model model_;
  Options options_;
  Session leader_;
  std::mutex mutex_;
  std::map<int, Follower> followers_;
};

}  // namespace ortwise::vocoder
