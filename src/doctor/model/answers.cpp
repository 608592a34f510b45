#include "doctor/model/checks.hpp"

namespace ortwise::doctor_checks::with_model {

void check_answers(const Subject& subject, const os::Path& /*reduce_to*/, Findings& findings) {
  if (subject.verdict.outcome != Outcome::wrong_answer) return;
  Finding finding{subject.failure,          "wrong-answer",
                  subject.token(),          subject.token() + " gives a wrong answer",
                  {subject.verdict.reason}, subject.verdict.remedy};
  offer_safer_form(subject, finding);
  findings.push_back(std::move(finding));
}

}  // namespace ortwise::doctor_checks::with_model
