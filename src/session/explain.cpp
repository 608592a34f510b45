#include <functional>

#include <ortwise/error.hpp>
#include <ortwise/session.hpp>

#include "host/machine.hpp"
#include "providers/catalogue.hpp"
#include "session/request.hpp"

namespace ortwise {
namespace {

// Moves the choices that `check` throws for to the skipped.
Explanation sift(Source source, Proposal proposal, const std::function<void(Candidate&)>& check) {
  std::vector<Choice> chain;
  for (Choice& choice : proposal.chain) {
    try {
      check(choice.candidate);
      chain.push_back(std::move(choice));
    } catch (const Error& error) {
      if (source == Source::explicit_list) throw;
      proposal.skipped.push_back({choice.candidate.providers.front().name, error.cause()});
    }
  }
  return {source, {std::move(chain), std::move(proposal.skipped)}};
}

}  // namespace

Explanation explain(const Model& model, const Host& host, const Options& options) {
  const session::Request request = session::make_request(options);
  return sift(request.source, session::propose(request, model.info(), host),
              [&](const Candidate& candidate) {
                for (const Provider& provider : candidate.providers) {
                  providers::expect_offered(provider, host);
                }
              });
}

Explanation explain(const Model& model, const Options& options) {
  const session::Request request = session::make_request(options);
  const host::Machine machine = host::detect_machine(options.runtime, store::Cache(options.cache),
                                                     runtime::Extent::everything);
  return sift(request.source, session::propose(request, model.info(), machine.host),
              [&](Candidate& candidate) { candidate = host::place_on(machine, candidate); });
}

}  // namespace ortwise
