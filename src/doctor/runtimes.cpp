#include <algorithm>
#include <set>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "base/text.hpp"
#include "diagnose/libraries.hpp"
#include "doctor/checks.hpp"
#include "providers/catalogue.hpp"

namespace ortwise::doctor_checks {
namespace {

const runtime::Place* place_of(const os::Path& file, const runtime::Inventory& inventory) {
  const auto found = std::ranges::find_if(inventory.searched, [&](const runtime::Place& place) {
    return file.string().starts_with(place.path.string());
  });
  return found == inventory.searched.end() ? nullptr : &*found;
}

Findings why_rejected(const runtime::Rejected& file, const runtime::Inventory& inventory) {
  // Those two were judged by their size, and so may be anything.
  const bool is_placeholder = contains(file.reason, "1 MiB");
  Findings findings =
      is_placeholder ? Findings() : diagnose::library_findings(file.path, file.reason);
  std::erase_if(findings, std::not_fn(diagnose::is_obstacle));
  if (findings.empty()) {
    findings.push_back({.code = "runtime-rejected",
                        .summary = file.reason,
                        .remedy = "mend that, or remove the file or whatever names it"});
  }
  const runtime::Place* place = place_of(file.path, inventory);
  // An old copy in a system folder is nobody's mistake while another serves.
  const bool is_stray =
      place != nullptr && place->found_by == "system folder" && !inventory.runtimes.empty();
  for (Finding& finding : findings) {
    finding.severity = is_stray ? Severity::info : Severity::warning;
    finding.summary =
        fmt::format("{}{} is not used: {}", file.path.string(),
                    place == nullptr ? "" : " (" + place->found_by + ")", finding.summary);
  }
  return findings;
}

Finding none_found(const runtime::Inventory& inventory) {
  Finding finding{.severity = Severity::error, .code = "no-runtime"};
  try {
    runtime::preferred(inventory);
  } catch (const Error& error) {
    finding.summary = error.message();
    finding.evidence = split(error.cause(), '\n');
    finding.remedy = join(split(error.remedy(), '\n'), " ");
  }
  return finding;
}

Finding which_wins(const std::vector<RuntimeInfo>& runtimes) {
  Finding finding{.code = "several-runtimes",
                  .summary = fmt::format("there are {} runtimes, and each provider runs on the "
                                         "first that has it",
                                         runtimes.size()),
                  .remedy =
                      "to use another, name it with --runtime or put it first in "
                      "ORTWISE_RUNTIME_PATH"};
  std::vector<std::string> taken;
  for (const RuntimeInfo& runtime : runtimes) {
    std::vector<std::string> wins;
    for (const std::string& name : runtime.providers) {
      if (std::ranges::count(taken, name) > 0) continue;
      taken.push_back(name);
      wins.push_back(providers::token_of(name));
    }
    finding.evidence.push_back(
        fmt::format("{} in {} ({}) {}", runtime.version, runtime.path.string(), runtime.found_by,
                    wins.empty() ? "is not used" : "wins for " + join(wins)));
  }
  return finding;
}

}  // namespace

Findings check_runtimes(const Subject& subject) {
  const runtime::Inventory& inventory = subject.machine.inventory;
  Findings findings;
  std::set<std::string> seen;
  for (const runtime::Rejected& file : inventory.rejected) {
    // libonnxruntime.so, .so.1 and .so.1.24.2 may be copies where they should be links.
    const auto size = os::stamp(file.path).value_or(os::FileStamp{}).size;
    const std::string copy = fmt::format("{} {}", file.path.parent_path().string(), size);
    if (size > 0 && !seen.insert(copy).second) continue;
    append(findings, why_rejected(file, inventory));
  }
  if (inventory.runtimes.empty()) findings.push_back(none_found(inventory));
  if (inventory.runtimes.size() > 1) findings.push_back(which_wins(inventory.runtimes));
  for (const RuntimeInfo& runtime : inventory.runtimes) {
    Findings remarks = diagnose::library_findings(runtime.path, "");
    std::erase_if(remarks, diagnose::is_obstacle);
    append(findings, remarks);
  }
  return findings;
}

}  // namespace ortwise::doctor_checks
