#include "serve/own_router.hpp"

#include <memory>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "model/model.hpp"

namespace ortwise::session {

OwnRouter::OwnRouter(Model model, const Options& options)
    : model_(std::move(model)),
      options_(options),
      opened_(new Opened{fork_generation(), Router(model_, options)}) {
  options_.samples.clear();
  options_.progress = nullptr;
  options_.stop = {};
}

OwnRouter::~OwnRouter() {
  if (const Opened* opened = opened_; opened->generation == fork_generation()) delete opened;
}

// Without a lock, which a further fork could inherit. Of threads that race, the first is kept.
OwnRouter::Opened* OwnRouter::reopen(Opened* inherited) {
  try {
    expect_clean_fork();
    std::unique_ptr<Opened> own(new Opened{fork_generation(), Router(model_, options_)});
    return opened_.compare_exchange_strong(inherited, own.get()) ? own.release() : inherited;
  } catch (const Error& error) {
    throw Error(error.code(),
                fmt::format("cannot open {} again in this forked process: {}",
                            model_.impl().display_name, error.message()),
                error.cause(), error.remedy());
  }
}

}  // namespace ortwise::session
