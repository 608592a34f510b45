#include "store/folders.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "base/hash.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "os/system.hpp"

namespace ortwise::store {
namespace {

namespace fs = std::filesystem;

constexpr const char* seal_name = "checksums.json";
constexpr std::size_t name_length = 32;

std::uint64_t size_limit() {
  std::int64_t mebibytes = 4096;
  if (const auto text = os::variable("ORTWISE_CACHE_LIMIT_MB")) {
    const auto number = parse_integer(*text).value_or(-1);
    if (number >= 0) {
      mebibytes = std::min<std::int64_t>(number, std::int64_t{1} << 40U);
    } else {
      log_once(LogLevel::warning, "cache limit",
               fmt::format("ORTWISE_CACHE_LIMIT_MB={} is ignored; give a whole number", *text));
    }
  }
  return static_cast<std::uint64_t>(mebibytes) << 20U;
}

std::uint64_t free_bytes(const os::Path& folder) {
  std::error_code error;
  const auto space = fs::space(folder, error);
  return error ? 0 : space.available;
}

// Entries share a few hundred lock files, so that none ever has to be deleted.
std::optional<os::FileLock> try_lock(const os::Path& entry) {
  const os::Path locks = entry.parent_path() / "locks";
  if (!os::make_private_folders(locks)) return std::nullopt;
  return os::FileLock::acquire(locks / entry.filename().string().substr(0, 2), /*wait=*/false);
}

// Deleting is safe even while a session has the files mapped; truncating would not be.
void remove_entry(const os::Path& entry) {
  std::error_code ignored;
  fs::remove_all(entry, ignored);
}

void mark_used(const os::Path& entry) {
  std::error_code ignored;
  fs::last_write_time(entry, fs::file_time_type::clock::now(), ignored);
}

Json checksums(const os::Path& folder) {
  auto names = os::list_folder(folder);
  std::erase(names, seal_name);
  std::ranges::sort(names);
  Json sums = Json::object();
  for (const std::string& name : names) {
    Hasher hasher;
    os::read_chunks(folder / name, [&](auto chunk) { hasher.add(chunk); });
    sums[name] = hasher.hex();
  }
  return sums;
}

std::uint64_t size_of(const os::Path& entry) {
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(entry, ignored))) {
    return os::stamp(entry).value_or(os::FileStamp{}).size;
  }
  std::uint64_t size = 0;
  for (const std::string& name : os::list_folder(entry)) size += size_of(entry / name);
  return size;
}

// ORTWISE_CACHE_DIR may hold the user's own files too, and those must survive.
bool is_entry(const os::Path& path) {
  const std::string stem = path.stem().string();
  return stem.size() == name_length && stem.find_first_not_of("0123456789abcdef") == stem.npos &&
         (!path.has_extension() || path.extension() == ".part");
}

void remove_old_records(const Cache& cache) {
  const auto too_old = fs::file_time_type::clock::now() - std::chrono::days(180);
  for (const char* kind : {"fingerprints", "hashes", "plugins", "runtimes", "verdicts"}) {
    for (const std::string& name : os::list_folder(cache.root() / kind)) {
      const os::Path file = cache.root() / kind / name;
      std::error_code ignored;
      if (is_entry(file.stem()) && fs::last_write_time(file, ignored) < too_old) remove_entry(file);
    }
  }
}

}  // namespace

std::optional<os::Path> find_sealed(const Cache& cache, std::string_view kind,
                                    std::string_view key) {
  os::Path folder = cache.path(kind, key);
  if (!cache.enabled() || !os::stamp(folder)) return std::nullopt;
  try {
    if (read_record(folder / seal_name) == checksums(folder)) {
      mark_used(folder);
      return folder;
    }
  } catch (const Error& error) {
    log(LogLevel::debug, error.what());
  }
  log(LogLevel::info, fmt::format("{} is damaged, and will be made again", folder.string()));
  remove_entry(folder);
  return std::nullopt;
}

Draft::Draft(const Cache& cache, std::string_view kind, std::string_view key, std::uint64_t bytes)
    : cache_(cache), target_(cache.path(kind, key)), folder_(os::Path(target_) += ".part") {
  if (!cache.enabled() || bytes > size_limit()) return;
  auto lock = try_lock(target_);
  if (!lock || os::stamp(target_) || free_bytes(cache.root()) < 2 * bytes) return;
  remove_entry(folder_);
  if (os::make_private_folders(folder_)) lock_ = std::move(lock);
}

Draft::~Draft() {
  if (writable()) remove_entry(folder_);
}

void Draft::publish() {
  // A writer that met a full disk may not have noticed, and a checksum would bless the stump.
  if (free_bytes(folder_) < (std::uint64_t{1} << 20U)) return;
  try {
    write_record(folder_ / seal_name, checksums(folder_), /*durable=*/false);
    fs::rename(folder_, target_);
    mark_used(target_);
  } catch (const std::runtime_error& error) {
    log(LogLevel::info, error.what());
  }
  evict(cache_);
}

os::Path open_folder(const Cache& cache, std::string_view kind, std::string_view key) {
  os::Path folder = cache.path(kind, key);
  if (!cache.enabled() || !os::make_private_folders(folder)) return {};
  // Some providers fail outright on a folder that they cannot write to.
  try {
    os::AtomicFile(folder / "probe").write("x");
  } catch (const Error&) {
    return {};
  }
  return folder;
}

void discard(const Cache& cache, std::string_view kind, std::string_view key) {
  if (cache.enabled()) remove_entry(cache.path(kind, key));
}

void evict(const Cache& cache, const os::Path& in_use) {
  if (!cache.enabled()) return;
  remove_old_records(cache);
  struct Entry {
    fs::file_time_type used;
    std::uint64_t size;
    os::Path path;
  };
  std::vector<Entry> entries;
  std::uint64_t total = 0;
  for (const char* kind : {optimised_models, compiled_models}) {
    for (const std::string& name : os::list_folder(cache.root() / kind)) {
      const os::Path path = cache.root() / kind / name;
      if (!is_entry(path)) continue;
      if (path.extension() == ".part") {
        // If its lock is free, its writer was killed.
        if (const auto lock = try_lock(path)) remove_entry(path);
        continue;
      }
      std::error_code ignored;
      total +=
          entries.emplace_back(Entry{fs::last_write_time(path, ignored), size_of(path), path}).size;
    }
  }
  std::ranges::sort(entries, {}, &Entry::used);
  const std::uint64_t limit = size_limit();
  for (const Entry& entry : entries) {
    if (total <= limit) break;
    if (entry.path == in_use) continue;
    remove_entry(entry.path);
    total -= entry.size;
  }
}

}  // namespace ortwise::store
