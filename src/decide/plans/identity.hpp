#pragma once

#include <string>

#include <ortwise/model.hpp>

#include "decide/plans/plan.hpp"
#include "machine/host/machine.hpp"

// Identities that are the same on every machine of one kind, so that a plan can be shipped.
namespace ortwise::plans {

[[nodiscard]] HostIdentity identity_of(const Host& host);

[[nodiscard]] std::string custom_ops_hash(const SessionSettings& settings,
                                          const store::Cache& cache);
/// Of the plugins and provider libraries that a placed candidate would load.
[[nodiscard]] std::string provider_libraries_hash(const Candidate& candidate,
                                                  const store::Cache& cache);

/// A placed candidate as a plan keeps it.
[[nodiscard]] Entry make_entry(Candidate candidate, decide::Verdict verdict,
                               const host::Machine& machine, const store::Cache& cache);

}  // namespace ortwise::plans
