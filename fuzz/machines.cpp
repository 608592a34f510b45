#include <algorithm>

#include "machine/diagnose/image.hpp"
#include "machine/diagnose/loader_cache.hpp"
#include "machine/diagnose/wheel.hpp"
#include "machine/hardware/capture.hpp"
#include "machine/hardware/devices.hpp"
#include "machine/runtime/binary.hpp"
#include "support/base/text.hpp"
#include "targets.hpp"

namespace ortwise::fuzz {
namespace {

bool is_plain(const std::string& path) {
  const auto is_allowed = [](char c) { return c > ' ' && c < 127 && c != '\\'; };
  return path.size() < 200 && std::ranges::all_of(path, is_allowed) && !contains(path, "..") &&
         !os::Path(path).has_root_path();
}

// Each line is "PATH = TEXT", with | for a line break, or "PATH -> TARGET". Links are made last,
// and only in real folders, so that nothing is written through one.
void unpack(std::string_view bytes, const os::Path& folder) {
  std::error_code ignored;
  remove_all(folder, ignored);
  std::vector<std::pair<os::Path, std::string>> links;
  for (std::string line : split(bytes, '\n')) {
    const std::string path = line.substr(0, line.find(' '));
    if (!is_plain(path)) continue;
    const os::Path file = folder / path;
    create_directories(file.parent_path(), ignored);
    if (ignored) continue;
    line.erase(0, path.size());
    if (line.starts_with(" -> ")) {
      links.emplace_back(file, line.substr(4));
    } else if (!is_directory(file, ignored)) {
      std::ranges::replace(line, '|', '\n');
      put(file, line.erase(0, 3));
    }
  }
  for (const auto& [link, target] : links) create_symlink(target, link, ignored);
}

}  // namespace

void sysfs(std::string_view bytes) {
  const os::Path folder = scratch() / "machine";
  unpack(bytes, folder);
  const Host found = hardware::recorded_host(folder);
  expect(found.cpu.allowed >= 1 && found.cpu.cores >= 1, "there is a CPU");
  for (const Device& device : *found.devices) {
    expect(device.usable || !device.reason.empty(), "an unusable device has a reason");
  }
  for (const auto& [path, text] : hardware::capture(folder)) {
    expect(!contains(path, "..") && !path.starts_with('/'), "a capture unpacks into its folder");
  }
}

void binary(std::string_view bytes) {
  const auto problem = runtime::unloadable(bytes);
  expect(!problem || !problem->empty(), "a library that cannot load has a reason");
  if (runtime::exports(bytes, "OrtGetApiBase") == true) {
    expect(contains(bytes, "OrtGetApiBase"), "an exported name is in the file");
  }
  for (const auto& image : {diagnose::read_elf(bytes), diagnose::read_pe(bytes)}) {
    if (!image) continue;
    for (const std::string& name : image->needed) {
      // A DLL's name has its stray bytes escaped.
      const auto plain = bytes.starts_with("MZ") ? name.substr(0, name.find("\\x")) : name;
      expect(!name.empty() && contains(bytes, plain), "a needed name is in the file");
    }
  }
  for (const auto& [name, file] : diagnose::read_loader_cache(bytes)) {
    expect(contains(bytes, file), "a cached path is in the file");
  }
  for (const auto& [path, file] : diagnose::read_record(bytes)) {
    expect(!contains(path, ".."), "a wheel's file lies in its package");
  }
}

}  // namespace ortwise::fuzz
