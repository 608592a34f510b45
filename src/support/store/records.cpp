#include "support/store/records.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "support/base/hash.hpp"
#include "support/base/log.hpp"
#include "support/os/file_state.hpp"
#include "support/os/system.hpp"
#include "support/store/trust.hpp"
#include "support/store/upkeep.hpp"

namespace ortwise::store {
namespace {

constexpr int record_version = 1;

os::Path folder_in(const os::Path& user_folder, const os::Path& under_override) {
  if (const auto chosen = os::variable("ORTWISE_CACHE_DIR")) {
    std::error_code ignored;
    return std::filesystem::absolute(*chosen, ignored) / under_override;
  }
  return user_folder.empty() ? os::Path() : user_folder / "ortwise";
}

}  // namespace

os::Path cache_folder() { return folder_in(os::user_cache_folder(), ""); }

os::Path data_folder() { return folder_in(os::user_data_folder(), "data"); }

void write_record(const os::Path& file, const Json& value, bool durable) {
  const Json record = {
      {"version", record_version}, {"checksum", hash_text(dump_json(value))}, {"value", value}};
  make_folder(file.parent_path());
  os::AtomicFile output(file);
  output.write(dump_json(record, 1) + '\n');
  output.commit(durable);
  // The cache's folders can be large, and are swept on eviction.
  if (durable) sweep_files(file.parent_path());
}

Json read_record(const os::Path& file) {
  Json record = parse_json(os::read_file(file), file.string());
  expect_version(record, record_version, file.string());
  if (!record.contains("value") || record["checksum"] != hash_text(dump_json(record["value"]))) {
    throw Error(ErrorCode::bad_config, "cannot use " + file.string(),
                "its checksum does not match, so it was damaged or edited",
                "restore it from a backup, or delete it");
  }
  return std::move(record["value"]);
}

Cache::Cache(bool enabled) : root_(enabled ? cache_folder() : os::Path()) {
  if (root_.empty()) return;
  if (const auto exposure = distrust(root_, root_)) {
    log_once(LogLevel::warning, "cache " + root_.string(),
             fmt::format("the cache is not used, because {}; set ORTWISE_CACHE_DIR to a folder of "
                         "your own",
                         *exposure));
    root_.clear();
  }
}

os::Path Cache::path(std::string_view kind, std::string_view key) const {
  return root_ / kind / hash_text(key);
}

std::optional<Json> Cache::get(std::string_view kind, std::string_view key) const {
  if (!enabled()) return std::nullopt;
  const os::Path file = path(kind, key) += ".json";
  if (!os::stamp(file) || !trusted(*this, file)) return std::nullopt;
  try {
    return read_record(file);
  } catch (const Error& error) {
    log(LogLevel::info, fmt::format("{}: {}", error.message(), error.cause()));
    return std::nullopt;
  }
}

void Cache::put(std::string_view kind, std::string_view key, const Json& value) const {
  const os::Path file = path(kind, key) += ".json";
  if (!trusted(*this, file.parent_path())) return;
  // The new file would get the old one's permissions.
  if (os::not_ours(file)) remove_entry(file);
  try {
    write_record(file, value, /*durable=*/false);
  } catch (const Error& error) {
    log(LogLevel::info, fmt::format("{}: {}", error.message(), error.cause()));
  }
}

}  // namespace ortwise::store
