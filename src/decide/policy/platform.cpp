#include "decide/policy/builtin.hpp"
#include "machine/providers/catalogue.hpp"

namespace ortwise::policy {
namespace {

Provider with_option(Provider provider, const char* name, OptionValue value) {
  provider.options[name] = std::move(value);
  return provider;
}

std::vector<Provider> native_order(const std::string& platform) {
  std::vector<Provider> order{"cuda", "nvrtx", "tensorrt"};
  if (platform == "darwin" || platform == "ios") order = {"coreml"};
  if (platform == "windows") order.emplace_back("directml");
  if (platform == "linux") order.push_back(with_option("openvino", "device_type", "GPU"));
  order.insert(order.end(), {with_option("onednn", "arena", true), "xnnpack"});
  return order;
}

}  // namespace

Proposal propose_platform(const Host& host) {
  Proposal proposal;
  for (const Provider& provider : native_order(host.platform)) {
    if (std::string reason = why_not_offered(provider.name, host); !reason.empty()) {
      proposal.skipped.push_back({provider.name, std::move(reason)});
    } else {
      proposal.chain.push_back({{{provider}}, "it is native to " + host.platform});
    }
  }
  proposal.chain.push_back({{{"cpu"}}, "it runs everything"});
  for (const std::string& name : host.available_providers) {
    const std::string token = providers::token_of(name);
    if (!mentions(proposal, token)) {
      proposal.skipped.push_back({token, "it is not in the order for " + host.platform});
    }
  }
  return proposal;
}

}  // namespace ortwise::policy
