#include "decide/plans/files.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "support/base/hash.hpp"
#include "support/base/text.hpp"
#include "support/store/records.hpp"
#include "support/store/trust.hpp"
#include "support/store/upkeep.hpp"

// A file is named ID.PATH.vVERSION.json. ID starts with the model's fingerprint and PATH is a hash
// of its path, so a session reads only its own plans. With the version in the name, releases that
// share a folder never write over each other's.
namespace ortwise::plans {
namespace {

os::Path folder() {
  const os::Path data = store::data_folder();
  return data.empty() ? data : data / "plans";
}

std::string path_mark(const std::string& model_path) {
  return '.' + hash_text(model_path).substr(0, 8) + '.';
}

bool is_newer(const os::Path& file) {
  try {
    const Json record = parse_json(os::read_file(file), file.string());
    return record.value("version", 1) > 1 || record.at("value").at("version") > plan_version;
  } catch (const std::exception&) {
    return false;
  }
}

PlanFile read(const os::Path& file) {
  // A plan says which answers count as right.
  if (const auto exposure = store::distrust(file)) return {file, {}, *exposure};
  try {
    return {file, read_plan(store::read_record(file), file.string())};
  } catch (const Error& error) {
    return {file, {}, error.cause()};
  }
}

template <class Wanted>
std::vector<os::Path> files(Wanted wanted) {
  std::vector<os::Path> found;
  for (const std::string& name : os::list_folder(folder())) {
    if (name.ends_with(".json") && wanted(name)) found.push_back(folder() / name);
  }
  std::ranges::sort(found);
  return found;
}

template <class Wanted>
std::vector<PlanFile> read_all(Wanted wanted) {
  std::vector<PlanFile> list;
  for (const os::Path& file : files(wanted)) list.push_back(read(file));
  return list;
}

}  // namespace

bool any_saved() { return !os::list_folder(folder()).empty(); }

std::vector<PlanFile> all_saved() {
  return read_all([](const std::string&) { return true; });
}

std::vector<PlanFile> saved_for(const std::string& fingerprint, const std::string& model_path) {
  const std::string mark = path_mark(model_path);
  return read_all([&](const std::string& name) {
    return name.starts_with(fingerprint.substr(0, 12)) ||
           (!model_path.empty() && contains(name, mark));
  });
}

void expect_folder_writable() {
  if (folder().empty()) {
    throw Error(ErrorCode::io, "there is nowhere to keep a plan", "HOME is not set",
                "set HOME or ORTWISE_CACHE_DIR");
  }
  store::make_folder(folder());
  if (const auto exposure = store::distrust(folder())) {
    throw Error(ErrorCode::io, "a plan would not be trusted in " + folder().string(), *exposure,
                "set ORTWISE_CACHE_DIR to a folder of your own");
  }
  os::AtomicFile(folder() / "plan").write("x");
}

void save(const Plan& plan) {
  expect_folder_writable();
  const auto earlier = files([&](const std::string& name) { return name.starts_with(plan.id()); });
  const std::string stem =
      fmt::format("{}{}v{}", plan.id(), path_mark(plan.model_path), plan.version());
  os::Path file = folder() / (stem + ".json");
  for (int i = 2; is_newer(file); ++i) file = folder() / fmt::format("{}-{}.json", stem, i);
  std::error_code ignored;
  // The new file would get the old one's permissions.
  if (store::distrust(file)) std::filesystem::remove(file, ignored);
  store::write_record(file, plan_json(plan), /*durable=*/true);
  for (const os::Path& other : earlier) {
    if (other != file && !is_newer(other)) std::filesystem::remove(other, ignored);
  }
}

}  // namespace ortwise::plans
