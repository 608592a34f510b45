#include "policy.hpp"

#include <nlohmann/json.hpp>

#include <ortwise/json.hpp>

#include "machine/providers/catalogue.hpp"
#include "machine/providers/json.hpp"
#include "machine/providers/options.hpp"
#include "options.hpp"
#include "support/base/json.hpp"

namespace ortwise::python {
namespace {

Proposal read_proposal(const Json& json) {
  Proposal proposal;
  for (const Json& item : json.at("chain")) {
    Candidate candidate{.settings = providers::read_settings(item.at("session"), "the policy")};
    for (const Json& provider : item.at("providers")) {
      candidate.providers.push_back(
          providers::program_provider(provider.at(0).get<std::string>(), provider.at(1)));
    }
    proposal.chain.push_back({std::move(candidate), item.at("reason")});
  }
  for (const Json& item : json.at("skipped")) {
    const std::string name = item.at("provider");
    proposal.skipped.push_back({providers::spec_of(name, "the policy").token, item.at("reason")});
  }
  return proposal;
}

}  // namespace

Proposal PythonPolicy::propose(const ModelInfo& model, const Host& host) const {
  if (proposal_) return *proposal_;
  const nb::gil_scoped_acquire gil;
  if (!gil) return {};
  const auto answer = nb::cast<std::string>(function_(to_json(model), to_json(host)));
  return *(proposal_ = read_proposal(parse_json(answer, "the policy")));
}

void PythonPolicy::close() {
  if (!proposal_) proposal_.emplace();
  function_.reset();
}

}  // namespace ortwise::python
