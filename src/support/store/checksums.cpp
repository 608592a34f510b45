#include "support/store/checksums.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "support/base/hash.hpp"

namespace ortwise::store {
namespace {

namespace fs = std::filesystem;

constexpr const char* seal_name = "checksums.json";

std::string hash_file(const os::Path& file) {
  Hasher hasher;
  os::read_chunks(file, [&](auto chunk) { hasher.add(chunk); });
  return hasher.hex();
}

// Unlike a stamp, it survives a copy into a container's image. That may drop the fraction of a
// second, which leaves the start of the text.
std::string size_and_time(const os::Path& file) {
  std::error_code error;
  const auto time = fs::last_write_time(file, error).time_since_epoch();
  if (error) return "missing";
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  std::string text = fmt::format("{} {}.", fs::file_size(file, error), seconds.count());
  if (time != seconds)
    text += fmt::format("{:09}", std::chrono::nanoseconds(time - seconds).count());
  return text;
}

std::vector<std::string> files_in(const os::Path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (!entry->is_regular_file(ignored)) continue;
    names.push_back(entry->path().lexically_relative(folder).generic_string());
  }
  std::erase(names, seal_name);
  std::ranges::sort(names);
  return names;
}

Json seal_if_any(const os::Path& folder) {
  try {
    if (has_seal(folder)) return read_record(folder / seal_name);
  } catch (const Error&) {
    return nullptr;
  }
  return nullptr;
}

}  // namespace

std::string content_hash(const os::Path& file, const Cache& cache) {
  constexpr const char* kind = "fingerprints";
  const auto stamp = [&] { return os::stamp(file).value_or(os::FileStamp{}); };
  const os::FileStamp before = stamp();
  if (const auto known = cache.get(kind, before.text); known && known->is_string()) return *known;
  std::string hash = hash_file(file);
  if (before.settled && stamp().text == before.text) cache.put(kind, before.text, hash);
  return hash;
}

void seal(const os::Path& folder, const std::function<bool(const os::Path&)>& wanted) {
  Json earlier = seal_if_any(folder);
  Json files = Json::object();
  for (const std::string& name : files_in(folder)) {
    if (wanted && !wanted(name)) continue;
    const std::string state = size_and_time(folder / name);
    const bool same = earlier.contains(name) && earlier[name].contains("state") &&
                      earlier[name]["state"] == state;
    files[name] = same ? earlier[name] : Json{{"state", state}, {"hash", hash_file(folder / name)}};
  }
  if (files != earlier) write_record(folder / seal_name, files, /*durable=*/false);
}

bool has_seal(const os::Path& folder) { return os::stamp(folder / seal_name).has_value(); }

bool changed_before(const os::Path& folder, fs::file_time_type time) {
  using namespace std::chrono_literals;
  const Json files = seal_if_any(folder);
  for (const auto& [name, sealed] : files.items()) {
    const os::Path file = folder / name;
    if (sealed.at("state") == size_and_time(file)) continue;
    std::error_code error;
    const auto written = fs::last_write_time(file, error);
    if (error) return true;
    // File times advance in clock ticks, or in whole seconds on old file systems.
    const auto tick = written.time_since_epoch() % 1s == 0s ? 2000ms : 20ms;
    if (written + tick < time && sealed.at("hash") != hash_file(file)) return true;
  }
  return false;
}

std::optional<std::string> damage_in(const os::Path& folder, Check check) {
  try {
    const Json files = read_record(folder / seal_name);
    if (check == Check::full && files_in(folder).size() != files.size()) {
      return "files were added or removed";
    }
    for (const auto& [name, sealed] : files.items()) {
      const std::string state = sealed.at("state");
      if (check == Check::quick && state.starts_with(size_and_time(folder / name))) continue;
      if (sealed.at("hash") != hash_file(folder / name)) return name + " has changed";
    }
    return std::nullopt;
  } catch (const Error& error) {
    return fmt::format("{}: {}", error.message(), error.cause());
  } catch (const Json::exception&) {
    return "its checksums are in another format";
  }
}

std::string sealed_hash(const os::Path& file) {
  return read_record(file.parent_path() / seal_name).at(file.filename().string()).at("hash");
}

}  // namespace ortwise::store
