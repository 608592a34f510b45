#include "machine/runtime/registry.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "machine/runtime/places.hpp"
#include "support/base/log.hpp"
#include "support/base/text.hpp"
#include "support/store/checksums.hpp"
#include "support/store/records.hpp"
#include "support/store/trust.hpp"
#include "support/store/upkeep.hpp"

namespace ortwise::runtime {
namespace {

os::Path data_file(const char* name) {
  const os::Path folder = store::data_folder();
  if (folder.empty()) {
    throw Error(ErrorCode::io, "there is nowhere to keep runtimes", "HOME is not set",
                "set HOME or ORTWISE_CACHE_DIR");
  }
  return folder / name;
}

// What is here names code to load.
void expect_trusted(const os::Path& path) {
  if (const auto exposure = store::distrust(path)) {
    throw Error(ErrorCode::bad_config, "cannot trust " + path.string(), *exposure,
                "make it your own, and take others' permission away with chmod go-w");
  }
}

template <class Change>
void change_list(Change change) {
  expect_trusted(added_list());
  store::make_folder(data_file(""));
  const auto lock = os::FileLock::acquire(data_file("runtimes.lock"), /*wait=*/true);
  std::vector<os::Path> paths = added_paths();
  change(paths);
  store::write_record(added_list(), {{"added", paths}}, /*durable=*/true);
}

}  // namespace

os::Path added_list() { return data_file("runtimes.json"); }

std::vector<os::Path> added_paths() {
  if (store::data_folder().empty()) return {};
  const os::Path file = added_list();
  if (!os::stamp(file)) return {};
  expect_trusted(file);
  return store::read_record(file).value("added", std::vector<os::Path>());
}

void add_path(const os::Path& path) {
  change_list([&](std::vector<os::Path>& paths) {
    if (std::ranges::count(paths, path) == 0) paths.push_back(path);
  });
}

bool remove_path(const os::Path& path) {
  if (std::ranges::count(added_paths(), path) == 0) return false;
  change_list([&](std::vector<os::Path>& paths) { std::erase(paths, path); });
  return true;
}

os::Path install_root() { return data_file("runtimes"); }

std::vector<os::Path> installed_folders() {
  if (store::data_folder().empty()) return {};
  auto folders = entries_starting(install_root(), "");
  // Hidden ones are still being installed.
  std::erase_if(folders, [](const os::Path& path) { return path.filename().string()[0] == '.'; });
  return folders;
}

void seal_installed(const os::Path& folder) {
  // Most of a wheel's files are Python, and every open goes through the seal.
  store::seal(folder, [](const os::Path& name) {
    const std::string file = name.filename().string();
    return contains(file, ".so") || file.ends_with(".dylib") || file.ends_with(".dll");
  });
}

std::optional<std::string> flaw_in_installed(const os::Path& folder) {
  if (auto exposure = store::distrust(folder)) return exposure;
  return store::has_seal(folder) ? store::damage_in(folder, store::Check::quick) : std::nullopt;
}

std::vector<os::Path> sound_installed_folders() {
  auto folders = installed_folders();
  std::erase_if(folders, [](const os::Path& folder) {
    const auto flaw = flaw_in_installed(folder);
    if (!flaw) return false;
    const std::string warning = fmt::format(
        "the runtime in {} is not used: {}; get it again with 'ortwise runtimes install'",
        folder.string(), *flaw);
    log_once(LogLevel::warning, warning, warning);
    return true;
  });
  return folders;
}

}  // namespace ortwise::runtime
