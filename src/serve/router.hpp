#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "decide/choice/context.hpp"
#include "serve/server.hpp"

namespace ortwise::session {

/// Sends each call to the server for its shapes. Without a plan there is only the general one.
/// A plan adds a few for hot shapes; each is built when its first call comes. Thread-safe.
class Router {
 public:
  Router(const Model& model, const Options& options);

  Outputs run(const Inputs& inputs, const RunOptions& options, engine::Lane* lane) {
    Server& server = hot_.empty() ? *general_.owned : server_for(inputs);
    return server.run(inputs, options, lane);
  }

  [[nodiscard]] const Model& model() const { return context_->model; }
  /// Of the server that had the latest call.
  [[nodiscard]] Report report() const;

 private:
  struct Route {
    const plans::Entry* planned = nullptr;
    std::mutex building;
    std::unique_ptr<Server> owned;
    std::atomic<Server*> server = nullptr;
  };

  Server& server_for(const Inputs& inputs);
  Server& ready(Route& route, const Options& options);
  [[nodiscard]] Route& first_route(const Options& options);

  std::shared_ptr<const decide::Context> context_;
  plans::Match match_;
  std::uint64_t serial_;
  Route general_;
  std::deque<Route> hot_;
  std::atomic<Server*> latest_ = nullptr;
};

}  // namespace ortwise::session
