#include "serve/router.hpp"

#include <algorithm>

#include "engine/specialise.hpp"
#include "model/inputs.hpp"
#include "support/base/log.hpp"

namespace ortwise::session {

Router::Router(const Model& model, const Options& options)
    : context_(std::make_shared<decide::Context>(model, options)),
      match_(context_->find_plan()),
      serial_(next_session_serial()) {
  if (match_.plan) {
    general_.planned = &match_.plan->general;
    for (const plans::Entry& entry : match_.plan->hot) hot_.emplace_back().planned = &entry;
  }
  if (!match_.why_not.empty()) log(LogLevel::info, match_.why_not);
  latest_ = &ready(first_route(options), options);
}

// A caller who shows a hot shape may never need the general engine.
Router::Route& Router::first_route(const Options& options) {
  if (hot_.empty() || (options.samples.empty() && options.shapes.empty())) return general_;
  const Inputs expected =
      model::complete_inputs(model(), options.samples.empty() ? Inputs() : options.samples.front(),
                             {.shapes = options.shapes})
          .inputs;
  const auto route = std::ranges::find_if(
      hot_, [&](const Route& hot) { return engine::accepts(hot.planned->candidate, expected); });
  return route != hot_.end() ? *route : general_;
}

Server& Router::ready(Route& route, const Options& options) {
  if (Server* server = route.server.load(std::memory_order_acquire)) return *server;
  const std::scoped_lock lock(route.building);
  if (route.server == nullptr) {
    try {
      route.owned = std::make_unique<Server>(context_, options, route.planned, serial_);
      route.server = route.owned.get();
    } catch (const Error& error) {
      // The model's file may be gone by now, and the general engine does not need it again.
      if (&route == &general_ || general_.server == nullptr) throw;
      log(LogLevel::warning, error.what());
      route.server = general_.server.load();
    }
  }
  return *route.server;
}

Server& Router::server_for(const Inputs& inputs) {
  const auto route = std::ranges::find_if(
      hot_, [&](const Route& hot) { return engine::accepts(hot.planned->candidate, inputs); });
  Server& server = ready(route != hot_.end() ? *route : general_, context_->options);
  // Written only on a change, so that callers on many cores do not fight over it.
  if (latest_.load(std::memory_order_relaxed) != &server) latest_ = &server;
  return server;
}

Report Router::report() const {
  Report report = latest_.load()->report();
  if (!match_.why_not.empty()) report.notes.push_back(match_.why_not);
  return report;
}

}  // namespace ortwise::session
