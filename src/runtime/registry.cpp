#include "runtime/registry.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "runtime/places.hpp"
#include "store/records.hpp"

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

template <class Change>
void change_list(Change change) {
  os::make_private_folders(data_file(""));
  const auto lock = os::FileLock::acquire(data_file("runtimes.lock"), /*wait=*/true);
  std::vector<os::Path> paths = added_paths();
  change(paths);
  store::write_record(data_file("runtimes.json"), {{"added", paths}}, /*durable=*/true);
}

}  // namespace

std::vector<os::Path> added_paths() {
  if (store::data_folder().empty()) return {};
  const os::Path file = data_file("runtimes.json");
  if (!os::stamp(file)) return {};
  // The list names code to load.
  if (const auto exposure = os::open_to_others(file)) {
    throw Error(ErrorCode::bad_config, "cannot trust " + file.string(), *exposure,
                "take that permission away with chmod o-w");
  }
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

}  // namespace ortwise::runtime
