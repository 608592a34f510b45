#include "machine/host/plugins.hpp"

#include <set>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "machine/diagnose/plugin.hpp"
#include "machine/hardware/devices.hpp"
#include "machine/host/identity.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/runtime/runtime.hpp"
#include "support/base/text.hpp"
#include "support/os/system.hpp"
#include "support/worker/client.hpp"

namespace ortwise::host {
namespace {

Json listing(const os::Path& file, const os::Path& runtime, const store::Cache& cache) {
  const providers::ProviderSpec* spec = diagnose::provider_in_name(file);
  const Provider provider(spec != nullptr ? spec->token : "OtherExecutionProvider");
  const Candidate setup{.providers = {provider},
                        .runtime = runtime,
                        .plugins = {{providers::spec_of(provider).token, file}}};
  const std::string key = join(
      {file.string(), Identity(setup, cache).libraries(), os::boot_id(), hardware::visibility()});
  if (auto known = cache.get("plugins", key)) return std::move(*known);
  Json answer;
  try {
    worker::Client worker(worker::Jobs{{list_plugin_job, list_plugin}});
    answer = worker
                 .call(list_plugin_job, {{{"plugin", file}, {"runtime", runtime}}},
                       {.time = std::chrono::seconds(30)})
                 .fields;
  } catch (const Error& error) {
    // The usual cause is a missing library, which may be there next time.
    return {{"problem", "does not load: " + error.cause()}};
  } catch (const worker::Lost& lost) {
    answer = {{"problem", fmt::format("failed while listing its devices: {}", lost.what())}};
    if (lost.why() != worker::Lost::Why::crashed) return answer;
  }
  cache.put("plugins", key, answer);
  return answer;
}

}  // namespace

worker::Message list_plugin(const worker::Message& request) {
  auto& runtime = runtime::Runtime::load(request.fields.at("runtime").get<os::Path>());
  std::set<std::string> names;
  try {
    for (const OrtEpDevice* device : runtime.plugin_devices(request.fields.at("plugin"))) {
      names.insert(runtime.api().EpDevice_EpName(device));
    }
  } catch (const runtime::Failure& failure) {
    throw Error(ErrorCode::provider_failed, "the plugin does not load", failure.what(),
                "install what it names, or a newer ONNX Runtime");
  }
  return {{{"providers", names}}};
}

Plugin describe_plugin(const os::Path& file, const std::vector<RuntimeInfo>& runtimes,
                       const store::Cache& cache) {
  Plugin plugin{.path = file,
                .problem = fmt::format("needs ONNX Runtime 1.{} or later", runtime::plugin_api)};
  for (const RuntimeInfo& runtime : runtimes) {
    if (runtime::minor_version(runtime.version) < runtime::plugin_api) continue;
    const Json answer = listing(file, runtime.path, cache);
    plugin.problem = answer.value("problem", "");
    if (!plugin.problem.empty()) continue;
    plugin.runtime = runtime.path;
    plugin.providers = answer.at("providers");
    if (plugin.providers.empty()) plugin.problem = "offers no device on this machine";
    break;
  }
  return plugin;
}

}  // namespace ortwise::host
