#include <algorithm>
#include <future>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "decide/judge/judge.hpp"
#include "doctor/checks.hpp"
#include "graph/one_node.hpp"
#include "machine/diagnose/provider.hpp"
#include "machine/host/drivers.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/options.hpp"
#include "support/base/text.hpp"

namespace ortwise::doctor_checks {
namespace {

constexpr std::chrono::milliseconds longest_probe = std::chrono::seconds(30);

// What a worker made of a model of one Relu.
struct Probe {
  Candidate candidate;
  std::optional<Error> error;
  /// Set if the worker crashed or hung.
  std::optional<decide::Verdict> lost;
  bool takes_node = true;
  bool is_right = true;
  std::string why_local;
};

Probe probe(const Candidate& candidate, const Options& given) {
  // Exact in fp16 and bf16, so that any provider must give these very numbers.
  const std::vector<float> input{-2, -1, 0, 0.5, 1, 2, 3, 4};
  const std::vector<float> expected{0, 0, 0, 0.5, 1, 2, 3, 4};
  const Shape shape{1, 2, 2, 2};
  const Options options{.compile_limit = std::min(given.compile_limit, longest_probe),
                        .run_limit = std::min(given.run_limit, longest_probe),
                        .stop = given.stop};
  Probe result{candidate};
  try {
    const Model model = graph::one_node_model("Relu", DType::float32, shape);
    engine::RemoteEngine engine(options, 0);
    result.why_local = engine.why_local();
    const auto nodes = engine.open(model, candidate, /*use_cache=*/false).nodes;
    result.takes_node = nodes.empty() || nodes.contains(candidate.providers.front().name);
    const auto outputs =
        engine.run({{model.info().inputs.at(0).name, Tensor::view(input, shape)}}).outputs;
    result.is_right = std::ranges::equal(outputs.at(0).tensor().data<float>(), expected);
  } catch (const Error& error) {
    result.error = error;
  } catch (const worker::Lost& lost) {
    result.lost.emplace().reject(lost);
  }
  return result;
}

// Those that were asked for, with their options, and then the others that are installed.
std::vector<Provider> to_try(const Setup& setup) {
  std::vector<Provider> list = setup.request.list;
  for (const std::string& name : setup.machine.host.available_providers) {
    const std::string token = providers::token_of(name);
    if (!name.ends_with("ExecutionProvider") || providers::spec_of(name).remote) continue;
    if (std::ranges::count(list, token, &Provider::name) == 0) list.emplace_back(token);
  }
  return list;
}

Findings why_it_fails(const Setup& setup, const Probe& probe) {
  const Candidate& candidate = probe.candidate;
  const std::string& token = candidate.providers.front().name;
  const std::string cause = probe.error ? probe.error->cause() : probe.lost->reason;
  const Provider& culprit = probe.error ? diagnose::failed_provider(candidate, *probe.error)
                                        : candidate.providers.front();
  auto [findings, present, no_device] = diagnose::diagnose_failure(
      candidate, culprit, cause, setup.host, setup.root,
      [&](hardware::Driver driver) { return host::ask_driver(driver, setup.cache); });
  if (findings.empty()) {
    const bool at_start = probe.error && probe.error->code() == ErrorCode::provider_failed;
    findings.push_back({.severity = Severity::warning,
                        .code = "provider-failed",
                        .summary = cause,
                        .remedy = probe.lost ? probe.lost->remedy
                                  : at_start ? probe.error->remedy()
                                             : providers::spec_of(culprit).start_remedy(cause)});
  }
  auto& evidence = findings.front().evidence;
  add_once(evidence, present);
  add_once(evidence, no_device);
  if (!contains(findings.front().summary, cause)) evidence.push_back("starting it gave: " + cause);
  for (Finding& finding : findings) {
    finding.provider = token;
    finding.summary = fmt::format("{} cannot start: {}", token, finding.summary);
  }
  return findings;
}

Finding how_it_runs(const Setup& setup, const Probe& probe) {
  const Provider& provider = probe.candidate.providers.front();
  const RuntimeInfo runtime = host::runtime_of(setup.machine, probe.candidate);
  Finding finding{
      .code = "provider-works",
      .summary = fmt::format("{} works on ONNX Runtime {}", provider.name, runtime.version)};
  if (!probe.is_right) {
    finding = {.severity = Severity::warning,
               .code = "provider-miscomputes",
               .summary = provider.name + " gives a wrong answer for a single Relu",
               .remedy = "update its driver and runtime, and do not use it until this passes"};
  } else if (!probe.takes_node) {
    finding = {.code = "provider-takes-nothing",
               .summary = provider.name + " starts, but leaves a single Relu to the CPU",
               .remedy = "run 'ortwise doctor MODEL' to see what it takes of your model"};
  }
  finding.provider = provider.name;
  finding.evidence.push_back(runtime.path.string());
  for (const auto& [token, plugin] : probe.candidate.plugins) {
    finding.evidence.push_back("through the plugin " + plugin.string());
  }
  // No other option is shown: they are the user's text, and may hold anything.
  if (const std::string device = providers::ort_options(provider)["device_type"]; !device.empty()) {
    finding.evidence.push_back("on the device " + device);
  }
  return finding;
}

Finding without_worker(const Probe& probe, bool has_accelerator) {
  return {.severity = has_accelerator ? Severity::warning : Severity::info,
          .code = "worker-unavailable",
          .summary = "providers are tried in the application itself, which their crashes can end",
          .evidence = {probe.why_local},
          .remedy = "put ortwise-worker beside the executable, or name it in ORTWISE_WORKER"};
}

}  // namespace

Findings check_providers(const Setup& setup, Probed& probed) {
  if (setup.machine.inventory.runtimes.empty()) return {};
  Findings findings;
  // Each has a worker of its own, so they wait for their drivers side by side.
  std::vector<std::future<Probe>> probes;
  const std::vector<Provider> list = to_try(setup);
  for (const Provider& provider : list) {
    const Host& host = setup.machine.host;
    const bool is_reference = providers::is_cpu(provider) && list.size() > 1 &&
                              std::ranges::none_of(setup.request.list, providers::is_cpu);
    const Candidate wish = is_reference ? decide::reference_for(setup.request, host)
                                        : decide::complete({{provider}}, setup.request, host);
    try {
      probes.push_back(std::async(std::launch::async, probe, host::place_on(setup.machine, wish),
                                  std::cref(setup.options)));
    } catch (const Error& error) {
      // That is a plugin which offers nothing, and has a check of its own.
      if (error.code() == ErrorCode::provider_failed) continue;
      findings.push_back({.severity = Severity::warning,
                          .code = "provider-not-installed",
                          .provider = provider.name,
                          .summary = error.message(),
                          .evidence = {error.cause()},
                          .remedy = error.remedy()});
    }
  }
  for (std::future<Probe>& pending : probes) {
    const Probe result = pending.get();
    const Provider& provider = result.candidate.providers.front();
    if (&pending == probes.data() && !result.why_local.empty()) {
      findings.push_back(without_worker(result, probes.size() > 1));
    }
    if (result.error || result.lost) {
      append(findings, why_it_fails(setup, result));
      continue;
    }
    probed.started.insert(provider.name);
    if (result.is_right) probed.working.push_back(provider);
    findings.push_back(how_it_runs(setup, result));
    append(findings, diagnose::latent_findings(result.candidate, provider));
    if (provider.name == "webgpu") append(findings, check_vulkan(setup));
  }
  return findings;
}

}  // namespace ortwise::doctor_checks
