#include "machine/host/vetting.hpp"

#include <memory>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "machine/host/assembly.hpp"
#include "machine/runtime/runtime.hpp"
#include "machine/runtime/veto.hpp"
#include "support/base/log.hpp"
#include "support/worker/client.hpp"

namespace ortwise::host {
namespace {

runtime::Veto load_in_worker(const Options& options) {
  const worker::Limits limits{.time = std::chrono::seconds(30),
                              .give_up = [stop = options.stop] { return stop.stop_requested(); }};
  // One worker serves until it is lost.
  return [limits, client = std::shared_ptr<worker::Client>()](
             const os::Path& library) mutable -> std::optional<std::string> {
    if (!client) client = std::make_shared<worker::Client>(worker::Jobs());
    if (!client->why_local().empty()) return std::nullopt;
    try {
      client->call(load_runtime_job, {{{"runtime", library}}}, limits);
    } catch (const Error& error) {
      // Loading it here will be refused in the same way.
      log(LogLevel::debug, error.what());
    } catch (const worker::Lost& lost) {
      client.reset();
      return fmt::format("{}: {}", lost_in_loading, lost.what());
    }
    return std::nullopt;
  };
}

}  // namespace

worker::Message load_runtime_here(const worker::Message& request) {
  runtime::Runtime::load(request.fields.at("runtime").get<os::Path>());
  return {};
}

Machine vetted_machine(const Options& options, const store::Cache& cache) {
  constexpr auto extent = runtime::Extent::everything;
  auto inventory = runtime::discover(options.runtime, cache, extent, load_in_worker(options));
  if (inventory.runtimes.empty()) return {.host = bare_host(), .inventory = std::move(inventory)};
  return machine_with(std::move(inventory), cache, extent);
}

}  // namespace ortwise::host
