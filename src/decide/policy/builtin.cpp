#include "decide/policy/builtin.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "machine/providers/catalogue.hpp"
#include "support/base/text.hpp"

namespace ortwise {
namespace {

class DefaultPolicy : public Policy {
 public:
  [[nodiscard]] Proposal propose(const ModelInfo& model, const Host& host) const override {
    return policy::propose_default(model, host);
  }
};

class PlatformPolicy : public Policy {
 public:
  [[nodiscard]] Proposal propose(const ModelInfo& /*model*/, const Host& host) const override {
    return policy::propose_platform(host);
  }
};

}  // namespace

std::shared_ptr<const Policy> builtin_policy(std::string_view name) {
  const std::string wanted = lower(trim(name));
  if (wanted == "default") return std::make_shared<DefaultPolicy>();
  if (wanted == "platform") return std::make_shared<PlatformPolicy>();
  throw Error(ErrorCode::usage, fmt::format("there is no policy '{}'", name),
              "the policies are default and platform",
              did_you_mean(wanted, {"default", "platform"}) + "name one of those");
}

Provider best_provider(const Host& host) {
  return policy::propose_platform(host).chain.front().candidate.providers.front().name;
}

std::string policy::name_of(const Policy& policy) {
  if (dynamic_cast<const DefaultPolicy*>(&policy) != nullptr) return "default";
  return dynamic_cast<const PlatformPolicy*>(&policy) != nullptr ? "platform" : "";
}

std::string policy::why_not_offered(const std::string& token, const Host& host) {
  const auto& spec = providers::spec_of(token, {});
  if (providers::offered_by(spec, host)) return {};
  if (providers::runs_on(spec, host)) return "no installed runtime has it";
  return fmt::format("it does not run on {}", trim(host.platform + ' ' + host.arch));
}

bool policy::mentions(const Proposal& proposal, const std::string& token) {
  const auto has_it = [&](const Choice& choice) {
    return std::ranges::count(choice.candidate.providers, token, &Provider::name) > 0;
  };
  return std::ranges::any_of(proposal.chain, has_it) ||
         std::ranges::count(proposal.skipped, token, &Skipped::provider) > 0;
}

}  // namespace ortwise
