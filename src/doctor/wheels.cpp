#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "doctor/checks.hpp"
#include "machine/diagnose/wheel.hpp"
#include "machine/diagnose/wording.hpp"
#include "machine/runtime/places.hpp"
#include "support/base/phrases.hpp"
#include "support/base/text.hpp"
#include "support/os/paths.hpp"
#include "support/os/system.hpp"

// Every flavour of ONNX Runtime installs the same package, and pip lets one overwrite another.
namespace ortwise::doctor_checks {
namespace {

using diagnose::Wheel;

std::string title(const Wheel& wheel) { return wheel.name + ' ' + wheel.version; }

bool is_library(const std::string& path) {
  return path.starts_with("onnxruntime/capi/") &&
         (contains(path, ".so") || path.ends_with(".dll") || path.ends_with(".pyd") ||
          path.ends_with(".dylib"));
}

// The files that several wheels hold in different sizes. The builds of two flavours always differ
// in those of their libraries, so no file needs to be read.
std::set<std::string> contested(const std::vector<Wheel>& wheels) {
  diagnose::Record first;
  std::set<std::string> paths;
  for (const Wheel& wheel : wheels) {
    for (const auto& [path, size] : wheel.files) {
      if (first.emplace(path, size).first->second != size) paths.insert(path);
    }
  }
  return paths;
}

std::size_t count_owned(const os::Path& site, const std::set<std::string>& paths,
                        const Wheel& wheel) {
  return static_cast<std::size_t>(std::ranges::count_if(paths, [&](const std::string& path) {
    const auto stamp = os::stamp(site / path);
    return stamp && wheel.files.contains(path) && wheel.files.at(path) == stamp->size;
  }));
}

std::vector<std::string> lost_libraries(const os::Path& site, const Wheel& wheel) {
  std::vector<std::string> names;
  for (const auto& [path, size] : wheel.files) {
    if (is_library(path) && !os::stamp(site / path)) {
      names.push_back(os::Path(path).filename().string());
    }
  }
  return names;
}

// The pip that manages that folder, since a bare `pip` may belong to another environment. Empty for
// a folder that --target filled.
std::string pip_for(const os::Path& site) {
  const auto active = runtime::python_package_folders();
  const auto is_site = [&](const os::Path& folder) {
    std::error_code ignored;
    return equivalent(folder, site, ignored);
  };
  if (!active.empty() && is_site(active.front())) return "pip";
  const os::Path above = site.parent_path();
  for (const os::Path& python :
       {above.parent_path().parent_path() / "bin" / above.filename(),
        above.parent_path() / "Scripts/python.exe", above.parent_path() / "python.exe"}) {
    // Not `python -m pip`, since an environment need not have a pip of its own.
    if (site.filename() == "site-packages" && os::stamp(python)) {
      return "pip --python " + diagnose::shell_word(python);
    }
  }
  return std::ranges::any_of(active, is_site) ? "pip" : "";
}

// Leaves only `keep` in that folder. Its release stays, as a newer one may need another CUDA.
std::string reinstall(const os::Path& site, const std::vector<Wheel>& wheels, const Wheel& keep) {
  const std::string wanted = diagnose::shell_word(keep.name + "==" + keep.version);
  std::vector<std::string> words;
  if (const std::string pip = pip_for(site); !pip.empty()) {
    for (const Wheel& wheel : wheels) add_once(words, diagnose::shell_word(wheel.name));
    return fmt::format("{0} uninstall -y {1} && {0} install {2}", pip, join(words, " "), wanted);
  }
  if (os::stamp(site / "onnxruntime")) words.push_back(diagnose::shell_word(site / "onnxruntime"));
  for (const Wheel& wheel : wheels) words.push_back(diagnose::shell_word(wheel.folder));
  // PowerShell's lists have commas.
  return fmt::format("rm -r {} && pip install --no-deps --target {} {}",
                     join(words, os::platform() == "windows" ? ", " : " "),
                     diagnose::shell_word(site), wanted);
}

Finding overlap(const os::Path& site, const std::vector<Wheel>& wheels,
                const std::vector<std::string>& names) {
  const std::set<std::string> paths = contested(wheels);
  Finding finding{.severity = Severity::warning, .code = "wheels-overlap"};
  std::string outcome;
  for (const Wheel& wheel : wheels) {
    const std::size_t count = count_owned(site, paths, wheel);
    if (count > 0 && outcome.empty()) outcome = "the files are a mixture";
    if (count > 0 && count == paths.size()) outcome = title(wheel) + " owns the files now";
    finding.evidence.push_back(fmt::format("{} has its own copy of {} of the {} that differ{}",
                                           title(wheel), count, count_of(paths.size(), "file"),
                                           paths.size() == 1 ? "s" : ""));
    if (const auto lost = lost_libraries(site, wheel); !lost.empty()) {
      finding.evidence.back() += ", and has lost " + diagnose::listed(lost);
    }
  }
  if (outcome.empty()) outcome = "none of them owns the files now";
  finding.evidence.push_back("in " + site.string());
  finding.summary =
      fmt::format("{} are installed over each other, and {}", diagnose::listed(names), outcome);
  // The other flavours have the CPU provider too.
  const std::string& keep = names[names.front() == "onnxruntime" ? 1 : 0];
  finding.remedy =
      "remove all, then install one: " +
      reinstall(site, wheels,
                *std::ranges::find(wheels.rbegin(), wheels.rend(), keep, &Wheel::name));
  return finding;
}

Findings check_site(const os::Path& site) {
  const std::vector<Wheel> wheels = diagnose::runtime_wheels(site);
  std::vector<std::string> names;
  for (const Wheel& wheel : wheels) add_once(names, wheel.name);
  std::ranges::sort(names);
  if (names.size() > 1) return {overlap(site, wheels, names)};
  // An upgrade with pip --target leaves the older release's RECORD behind, which does no harm.
  const auto is_whole = [&](const Wheel& wheel) { return lost_libraries(site, wheel).empty(); };
  if (wheels.empty() || std::ranges::any_of(wheels, is_whole)) return {};
  const Wheel& wheel = wheels.back();
  return {{.severity = Severity::warning,
           .code = "wheel-damaged",
           .summary = fmt::format("{} has lost {}", title(wheel),
                                  diagnose::listed(lost_libraries(site, wheel))),
           .evidence = {"in " + site.string(),
                        "uninstalling another flavour deletes the files that they shared"},
           .remedy = "install it again: " + reinstall(site, wheels, wheel)}};
}

}  // namespace

Findings check_wheels(const Setup& setup) {
  std::vector<os::Path> paths;
  const runtime::Inventory& inventory = setup.machine.inventory;
  paths.reserve(inventory.searched.size() + inventory.runtimes.size());
  for (const runtime::Place& place : inventory.searched) paths.push_back(place.path);
  for (const RuntimeInfo& runtime : inventory.runtimes) {
    const os::Path folder = runtime.path.parent_path();
    if (folder.filename() == "capi") paths.push_back(folder.parent_path().parent_path());
  }
  std::set<os::Path> seen;
  Findings findings;
  for (const os::Path& path : paths) {
    std::error_code error;
    const os::Path site = os::real_path(path, error);
    if (!error && seen.insert(site).second) append(findings, check_site(site));
  }
  return findings;
}

}  // namespace ortwise::doctor_checks
