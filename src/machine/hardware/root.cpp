#include "machine/hardware/root.hpp"

#ifndef _WIN32
#include <unistd.h>
#endif

#include <algorithm>
#include <array>
#include <fstream>
#include <system_error>

#include "machine/hardware/sysfs.hpp"
#include "support/base/text.hpp"
#include "support/os/system.hpp"

namespace ortwise::hardware {
namespace {

namespace fs = std::filesystem;

// The mount table of a busy container host is the largest file that is read.
constexpr std::size_t most_bytes = std::size_t{16} << 20U;
constexpr int most_links = 40;
// Archives lose permissions, so a recorded node says it in its text.
constexpr const char* denied_mark = "denied";

std::string shown(const os::Path& path) { return '/' + path.relative_path().generic_string(); }

void push_reversed(std::vector<os::Path>& stack, const os::Path& path) {
  const os::Path relative = path.relative_path();
  const std::vector<os::Path> names(relative.begin(), relative.end());
  stack.insert(stack.end(), names.rbegin(), names.rend());
}

bool may_open([[maybe_unused]] const os::Path& node) {
#ifdef _WIN32
  return true;
#else
  // The kernel asks the device cgroup here too.
  return ::access(node.c_str(), R_OK | W_OK) == 0;
#endif
}

}  // namespace

Root Root::live() {
  Root root("/");
  root.live_ = true;
  return root;
}

os::Path Root::resolve(const os::Path& path) const {
  // On Windows, any user could make a \proc or a \sys.
  if (live_) return os::platform() == "windows" ? os::Path() : folder_ / path;
  // Files are read a folder at a time, so the last folder's links need not be followed again.
  if (const os::Path parent = path.parent_path(); parent != last_folder_) {
    last_inside_ = follow({}, parent, parent);
    last_folder_ = parent;
  }
  const auto inside = last_inside_ ? follow(*last_inside_, path.filename(), path) : std::nullopt;
  return inside ? folder_ / *inside : os::Path();
}

std::optional<os::Path> Root::follow(os::Path inside, const os::Path& rest,
                                     const os::Path& path) const {
  std::vector<os::Path> pending;
  push_reversed(pending, rest);
  int links = 0;
  while (!pending.empty()) {
    const os::Path name = std::move(pending.back());
    pending.pop_back();
    if (name.empty() || name == ".") continue;
    if (name == ".." ? inside.empty() : links > most_links) {
      warn(shown(path) + " is passed over: its links loop or lead out of the recording");
      return std::nullopt;
    }
    if (name == "..") {
      inside = inside.parent_path();
      continue;
    }
    std::error_code not_a_link;
    const os::Path target = fs::read_symlink(folder_ / inside / name, not_a_link);
    if (not_a_link) {
      inside /= name;
      continue;
    }
    ++links;
    // An absolute target was written for the recorded machine's root.
    if (target.has_root_path()) inside.clear();
    push_reversed(pending, target);
  }
  return inside;
}

void Root::note(const os::Path& path, std::string text, bool is_folder) const {
  if (record_ == nullptr) return;
  std::string& kept = (*record_)[shown(path).substr(1) + (is_folder ? "/" : "")];
  if (!text.empty()) kept = std::move(text);
}

std::string Root::read(const os::Path& file, std::string_view until) const {
  const os::Path real = resolve(file);
  std::error_code ignored;
  const fs::file_status kind = fs::status(real, ignored);
  if (!exists(kind)) return {};
  // Opening a pipe would wait for ever.
  std::ifstream stream;
  if (is_regular_file(kind)) stream.open(real, std::ios::binary);
  std::string text;
  std::array<char, 4096> piece{};
  bool failed = !stream.is_open();
  while (!failed) {
    const std::size_t count =
        static_cast<std::size_t>(stream.read(piece.data(), std::ssize(piece)).gcount());
    text.append(piece.data(), count);
    failed = stream.bad() || text.size() > most_bytes;
    const std::size_t start = text.size() - std::min(text.size(), count + until.size());
    const std::size_t end = until.empty() ? std::string::npos : text.find(until, start);
    if (end != std::string::npos) text.resize(end);
    if (end != std::string::npos || count < piece.size()) break;
  }
  if (failed) {
    warn(shown(file) + " is passed over: it cannot be read");
    return {};
  }
  text = std::string(trim(text));
  note(file, text + '\n');
  return text;
}

std::string Root::text(const os::Path& file) const { return read(file, {}); }

std::string Root::first_paragraph(const os::Path& file) const { return read(file, "\n\n"); }

bool Root::has(const os::Path& path) const {
  std::error_code ignored;
  const fs::file_status kind = fs::status(resolve(path), ignored);
  if (exists(kind)) note(path, {}, is_directory(kind));
  return exists(kind);
}

std::vector<std::string> Root::names(const os::Path& folder) const {
  std::vector<std::string> found = os::list_folder(resolve(folder));
  std::ranges::sort(found);
  return found;
}

std::vector<int> Root::numbered(const os::Path& folder, std::string_view prefix) const {
  std::vector<int> numbers;
  for (const std::string& name : names(folder)) {
    if (!name.starts_with(prefix)) continue;
    const auto number = parse_unsigned(name.substr(prefix.size()));
    if (!number || *number >= 1U << 20U) continue;
    if (record_ == nullptr || has(folder / name)) numbers.push_back(static_cast<int>(*number));
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::string Root::link_name(const os::Path& link) const {
  const os::Path folder = resolve(link.parent_path());
  if (folder.empty()) return {};
  std::error_code ignored;
  os::Path target = fs::read_symlink(folder / link.filename(), ignored);
  if (target.empty() && fs::is_regular_file(folder / link.filename(), ignored)) target = text(link);
  if (!target.empty()) note(link, target.filename().string() + '\n');
  return target.filename().string();
}

Access Root::access(const os::Path& node) const {
  const os::Path real = resolve(node);
  std::error_code ignored;
  const fs::file_status kind = fs::status(real, ignored);
  if (!exists(kind)) return Access::missing;
  // Who reads a recording has no bearing on what its machine allowed.
  constexpr auto needed = fs::perms::owner_read | fs::perms::owner_write;
  const bool granted = live_ ? may_open(real)
                             : (kind.permissions() & needed) != fs::perms::none &&
                                   !(is_regular_file(kind) && text(node) == denied_mark);
  note(node, granted ? "" : denied_mark);
  return granted ? Access::granted : Access::denied;
}

std::optional<std::string> Root::variable(const std::string& name) const {
  if (live_) return os::raw_variable(name);
  // Unlike the kernel's files, this one may have been through an editor.
  std::string lines = decode_text(text(variables_file));
  std::ranges::replace(lines, '\r', '\n');
  for (const std::string& line : split(lines, '\n')) {
    if (line.starts_with(name + '=')) return line.substr(name.size() + 1);
  }
  return std::nullopt;
}

void Root::warn(std::string message) const {
  if (std::ranges::count(warnings_, message) == 0) warnings_.push_back(std::move(message));
}

}  // namespace ortwise::hardware
