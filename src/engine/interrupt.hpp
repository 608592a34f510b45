#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include <ortwise/options.hpp>

#include "machine/runtime/runtime.hpp"
#include "support/base/alarm.hpp"

namespace ortwise::engine {

using OwnedRunOptions = runtime::Owned<OrtRunOptions>;

[[nodiscard]] OwnedRunOptions make_run_options(const runtime::Runtime& runtime);

/// Throws cancelled or deadline_exceeded if the caller no longer wants the answer.
void expect_wanted(const RunOptions& options);

/// While it lives, a stop request or the deadline ends runs that use `handle()`, which also has
/// the options' entries.
class Interrupt {
 public:
  Interrupt(const runtime::Runtime& runtime, const RunOptions& options);

  [[nodiscard]] OrtRunOptions* handle() const { return handle_.get(); }

 private:
  OwnedRunOptions handle_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::optional<Alarm> at_deadline_;
};

}  // namespace ortwise::engine
