#include "decide/plans/files.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "model/model.hpp"
#include "support/base/hash.hpp"
#include "support/base/log.hpp"
#include "support/base/text.hpp"
#include "support/os/access.hpp"
#include "support/os/system.hpp"
#include "support/store/records.hpp"
#include "support/store/trust.hpp"
#include "support/store/upkeep.hpp"

// A file is named ID.PATH.vVERSION.json. ID starts with the model's fingerprint and PATH is a hash
// of its path, so a session reads only its own plans. With the version in the name, releases that
// share a folder never write over each other's.
namespace ortwise::plans {
namespace {

constexpr const char* let_in = "; have its owner run chmod a+rX on that";

// A container's image is built by root, whose home no other user can enter. So root's plans are
// copied here, and everyone looks here who has not named a store.
os::Path shared_folder() {
  const os::Path shared = os::shared_data_folder();
  return shared.empty() || os::variable("ORTWISE_CACHE_DIR") ? "" : shared / "ortwise/plans";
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
  const os::Path root = file.parent_path().parent_path();
  if (const auto exposure = store::distrust(file, root)) return {file, {}, *exposure};
  if (const auto barrier = os::why_unreadable(file)) return {file, {}, *barrier + let_in};
  try {
    return {file, read_plan(store::read_record(file), file.string())};
  } catch (const Error& error) {
    return {file, {}, error.cause()};
  }
}

template <class Wanted>
std::vector<os::Path> files(const os::Path& place, Wanted wanted) {
  std::vector<os::Path> found;
  for (const std::string& name : os::list_folder(place)) {
    if (name.ends_with(".json") && wanted(name)) found.push_back(place / name);
  }
  std::ranges::sort(found);
  return found;
}

// A store that was named, or a home that was kept on changing the user, may be closed to this one.
std::optional<std::string> barrier_to_own() {
  return own_folder().empty() ? std::nullopt : os::why_unreadable(own_folder());
}

template <class Wanted>
std::vector<PlanFile> read_all(Wanted wanted) {
  std::vector<PlanFile> list;
  for (const os::Path& file : files(own_folder(), wanted)) list.push_back(read(file));
  for (const os::Path& file : files(shared_folder(), wanted)) {
    if (!os::stamp(own_folder() / file.filename())) list.push_back(read(file));
  }
  if (const auto barrier = list.empty() ? barrier_to_own() : std::nullopt) {
    list.push_back({own_folder(), {}, *barrier + let_in, /*is_folder=*/true});
  }
  return list;
}

void save_in(const os::Path& place, const Plan& plan) {
  const auto earlier =
      files(place, [&](const std::string& name) { return name.starts_with(plan.id()); });
  const std::string stem =
      fmt::format("{}{}v{}", plan.id(), path_mark(plan.model_path), plan.version());
  os::Path file = place / (stem + ".json");
  for (int i = 2; is_newer(file); ++i) file = place / fmt::format("{}-{}.json", stem, i);
  std::error_code ignored;
  // The new file would get the old one's permissions.
  if (store::distrust(file, place.parent_path())) std::filesystem::remove(file, ignored);
  store::write_record(file, plan_json(plan), /*durable=*/true);
  for (const os::Path& other : earlier) {
    if (other != file && !is_newer(other)) std::filesystem::remove(other, ignored);
  }
}

bool shares_plans() {
  return !shared_folder().empty() && os::is_in_administrators_home(own_folder());
}

}  // namespace

os::Path own_folder() {
  const os::Path data = store::data_folder();
  return data.empty() ? data : data / "plans";
}

bool any_saved() {
  return !os::list_folder(own_folder()).empty() || !os::list_folder(shared_folder()).empty() ||
         barrier_to_own();
}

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
  if (own_folder().empty()) {
    throw Error(ErrorCode::io, "there is nowhere to keep a plan", "HOME is not set",
                "set HOME or ORTWISE_CACHE_DIR");
  }
  store::make_folder(own_folder());
  if (const auto exposure = store::distrust(own_folder())) {
    throw Error(ErrorCode::io, "a plan would not be trusted in " + own_folder().string(), *exposure,
                "set ORTWISE_CACHE_DIR to a folder of your own");
  }
  os::AtomicFile(own_folder() / "plan").write("x");
}

std::optional<Plan> saved_here(const Model& model, const Host& host, const store::Cache& cache) {
  const std::string fingerprint = model::fingerprint(model, cache);
  const std::string id = Plan{fingerprint, {}, host::kind_of(host)}.id();
  for (PlanFile& item : saved_for(fingerprint, {})) {
    if (item.plan && item.plan->id() == id) return std::move(item.plan);
  }
  return std::nullopt;
}

void save(const Plan& plan) {
  expect_folder_writable();
  save_in(own_folder(), plan);
  try {
    if (shares_plans()) save_in(shared_folder(), plan);
  } catch (const Error& error) {
    log(LogLevel::warning,
        fmt::format("other users will not see the plan: {}: {}", error.message(), error.cause()));
  }
}

void remove(const PlanFile& item) {
  if (item.is_folder)
    throw Error(ErrorCode::io, "cannot remove plans", item.problem, "do it as their owner");
  std::vector<os::Path> copies{item.file};
  if (shares_plans()) copies.push_back(shared_folder() / item.file.filename());
  for (const os::Path& file : copies) {
    if (std::error_code error; !std::filesystem::remove(file, error) && error) {
      throw Error(ErrorCode::io, "cannot remove " + file.string(), error.message(),
                  "check the folder's permissions");
    }
  }
}

std::optional<os::FileLock> try_to_lock_tuning() {
  expect_folder_writable();
  return os::FileLock::acquire(store::data_folder() / "tuning.lock", /*wait=*/false);
}

}  // namespace ortwise::plans
