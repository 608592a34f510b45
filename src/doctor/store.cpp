#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "decide/plans/files.hpp"
#include "doctor/checks.hpp"
#include "machine/runtime/registry.hpp"
#include "support/base/text.hpp"
#include "support/store/trust.hpp"
#include "support/store/upkeep.hpp"

namespace ortwise::doctor_checks {
namespace {

using Parts = std::vector<os::Path>;

// Less than a small model's optimised copy.
constexpr std::uintmax_t least_room = std::uintmax_t{64} << 20U;

// Why no file can be written there; empty if one can. It leaves nothing behind.
std::string write_failure(const os::Path& folder) {
  try {
    os::AtomicFile never_committed(folder / "doctor");
    never_committed.write("probe");
    return {};
  } catch (const Error& error) {
    return error.cause();
  }
}

// The folder itself, and then what the store reads from it. The user may keep other files there.
std::optional<std::string> exposure_of(const os::Path& folder, const Parts& parts) {
  auto exposure = store::distrust(folder, folder);
  for (const os::Path& part : parts) {
    if (!exposure) exposure = store::distrust(folder / part, folder);
  }
  return exposure;
}

Parts parts_of_cache() {
  Parts parts(store::record_kinds.begin(), store::record_kinds.end());
  parts.insert(parts.end(), {store::optimised_models, store::compiled_models});
  return parts;
}

Parts parts_of_data() {
  if (store::data_folder().empty()) return {};
  Parts parts{runtime::added_list(), runtime::install_root()};
  for (const plans::PlanFile& saved : plans::all_saved()) parts.push_back(saved.file);
  return parts;
}

Findings check_folder(const os::Path& folder, const Parts& parts, const char* name,
                      const char* consequence) {
  Finding finding{.severity = Severity::warning,
                  .code = "store-unwritable",
                  .evidence = {consequence},
                  .remedy = "set ORTWISE_CACHE_DIR to a folder that you can write to"};
  if (folder.empty()) {
    finding.summary = fmt::format("there is no {} folder, as this user has no home", name);
    return {finding};
  }
  const std::string title = fmt::format("the {} folder {}", name, folder.string());
  // A folder that does not exist yet will be made in the nearest that does.
  std::error_code error;
  os::Path nearest = folder;
  while (nearest.has_relative_path() && !exists(nearest, error)) nearest = nearest.parent_path();
  const std::string failure = write_failure(nearest);
  const auto room = space(nearest, error);
  const bool is_full = failure.empty()
                           ? !error && room.capacity > 0 && room.available < least_room
                           : contains(lower(failure), "space") || contains(lower(failure), "quota");
  if (is_full) {
    return {{.severity = Severity::warning,
             .code = "store-full",
             .summary = fmt::format(
                 "{} is on a full disk: {}", title,
                 failure.empty() ? fmt::format("{} MiB are free", room.available >> 20U) : failure),
             .evidence = {consequence},
             .remedy = "free some space, or set ORTWISE_CACHE_DIR to a folder on another disk"}};
  }
  if (!failure.empty()) {
    finding.summary = fmt::format("{} cannot be written: {}", title, failure);
    return {finding};
  }
  const auto exposure = exposure_of(folder, parts);
  if (!exposure) return {};
  return {{.severity = Severity::warning,
           .code = "store-exposed",
           .summary = fmt::format("{} is not trusted: {}", title, *exposure),
           .evidence = {consequence},
           .remedy = "make that path your own and take others' permission away with chmod go-w, or "
                     "set ORTWISE_CACHE_DIR to a folder of your own"}};
}

// An exposure's summary ends in the path that is at fault.
bool share_a_cause(const Finding& one, const Finding& other) {
  return one.code == other.code &&
         (one.code != "store-exposed" ||
          other.summary.ends_with(one.summary.substr(one.summary.rfind(": "))));
}

}  // namespace

Findings check_store(const Setup& setup) {
  Findings findings;
  if (setup.options.cache) {
    findings = check_folder(store::cache_folder(), parts_of_cache(), "cache",
                            "every start repeats its trials and compiles the model again");
  }
  for (const Finding& finding : check_folder(store::data_folder(), parts_of_data(), "data",
                                             "plans and added runtimes cannot be kept")) {
    if (!findings.empty() && share_a_cause(findings.front(), finding)) {
      findings.front().evidence.push_back(finding.evidence.front());
    } else {
      findings.push_back(finding);
    }
  }
  if (store::data_folder().empty() || store::distrust(runtime::added_list())) return findings;
  try {
    static_cast<void>(runtime::added_paths());
  } catch (const Error& error) {
    findings.push_back({.severity = Severity::warning,
                        .code = "store-damaged",
                        .summary = "the runtimes that were added are ignored",
                        .evidence = {error.message() + ": " + error.cause()},
                        .remedy = error.remedy()});
  }
  return findings;
}

}  // namespace ortwise::doctor_checks
