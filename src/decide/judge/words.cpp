#include <ortwise/report.hpp>

namespace ortwise {

std::string_view to_string(Source source) {
  switch (source) {
    case Source::explicit_list: return "explicit";
    case Source::fallback: return "fallback";
    case Source::plan: return "plan";
    case Source::policy: break;
  }
  return "policy";
}

std::string_view to_string(Outcome outcome) {
  switch (outcome) {
    case Outcome::used: return "used";
    case Outcome::slower: return "slower";
    case Outcome::unavailable: return "unavailable";
    case Outcome::failed: return "failed";
    case Outcome::crashed: return "crashed";
    case Outcome::timed_out: return "timed-out";
    case Outcome::no_nodes: return "no-nodes";
    case Outcome::wrong_answer: break;
  }
  return "wrong-answer";
}

std::string_view to_string(Verification::Status status) {
  if (status == Verification::Status::reference) return "reference";
  return status == Verification::Status::verified ? "verified" : "unverified";
}

std::string_view to_string(Verification::Basis basis) {
  return basis == Verification::Basis::real ? "real" : "generated";
}

}  // namespace ortwise
