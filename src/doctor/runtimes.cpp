#include <algorithm>
#include <set>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "doctor/checks.hpp"
#include "machine/diagnose/libraries.hpp"
#include "machine/diagnose/wording.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/runtime/registry.hpp"
#include "support/base/text.hpp"

namespace ortwise::doctor_checks {
namespace {

bool lies_in(const os::Path& file, const os::Path& place) {
  const os::Path relative = file.lexically_relative(place);
  return !relative.empty() && *relative.begin() != "..";
}

const runtime::Place* place_of(const os::Path& file, const runtime::Inventory& inventory) {
  const auto found = std::ranges::find_if(
      inventory.searched, [&](const runtime::Place& place) { return lies_in(file, place.path); });
  return found == inventory.searched.end() ? nullptr : &*found;
}

std::string how_to_drop(const runtime::Place* place) {
  if (place != nullptr && place->found_by == "runtimes add") {
    return "run: ortwise runtimes remove " + diagnose::shell_word(place->path);
  }
  return "remove the file or whatever names it";
}

Findings why_rejected(const runtime::Rejected& file, const runtime::Inventory& inventory) {
  const runtime::Place* place = place_of(file.path, inventory);
  const std::string title =
      file.path.string() + (place == nullptr ? "" : " (" + place->found_by + ")");
  if (file.reason.starts_with(runtime::lost_in_loading)) {
    return {{.severity = file.ends_sessions ? Severity::error : Severity::warning,
             .code = "runtime-crashes",
             .summary = title + (file.ends_sessions ? " will end or hang the application"
                                                    : " is not used: it crashes or hangs"),
             .evidence = {file.reason},
             .remedy = "replace it with a whole copy that is built for this CPU, or " +
                       how_to_drop(place)}};
  }
  Findings findings = diagnose::runtime_obstacles(file.path, file.reason);
  if (findings.empty()) {
    findings.push_back({.code = "runtime-rejected",
                        .summary = file.reason,
                        .remedy = "mend that, or " + how_to_drop(place)});
  }
  // An old copy in a system folder is nobody's mistake while another serves.
  const bool is_stray =
      place != nullptr && place->found_by == "system folder" && !inventory.runtimes.empty();
  for (Finding& finding : findings) {
    finding.severity = is_stray ? Severity::info : Severity::warning;
    finding.summary = fmt::format("{} is not used: {}", title, finding.summary);
  }
  return findings;
}

// ORTWISE_RUNTIME_PATH may hold only plugins or vendors' libraries, but this names the runtime.
bool is_empty_dylib_path(const runtime::Place& place, const runtime::Inventory& inventory) {
  return place.found_by == "ORT_DYLIB_PATH" &&
         std::ranges::count(inventory.runtimes, place.found_by, &RuntimeInfo::found_by) == 0 &&
         std::ranges::none_of(inventory.rejected, [&](const runtime::Rejected& file) {
           return lies_in(file.path, place.path);
         });
}

Findings unsound_installs() {
  Findings findings;
  for (const os::Path& folder : runtime::installed_folders()) {
    const auto flaw = runtime::flaw_in_installed(folder);
    if (!flaw) continue;
    findings.push_back(
        {.severity = Severity::warning,
         .code = "runtime-rejected",
         .summary = fmt::format("{} (runtimes install) is not used: {}", folder.string(), *flaw),
         .remedy = "get it again with 'ortwise runtimes install'"});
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

Findings check_runtimes(const Setup& setup) {
  const runtime::Inventory& inventory = setup.machine.inventory;
  Findings findings = unsound_installs();
  std::set<std::string> seen;
  for (const runtime::Rejected& file : inventory.rejected) {
    // libonnxruntime.so, .so.1 and .so.1.24.2 may be copies where they should be links.
    const auto size = os::stamp(file.path).value_or(os::FileStamp{}).size;
    const std::string copy = fmt::format("{} {}", file.path.parent_path().string(), size);
    if (size > 0 && !seen.insert(copy).second) continue;
    append(findings, why_rejected(file, inventory));
  }
  for (const runtime::Place& place : inventory.searched) {
    if (setup.options.runtime.path.empty() && is_empty_dylib_path(place, inventory)) {
      append(findings, why_rejected({place.path, "it holds no runtime"}, inventory));
    }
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
