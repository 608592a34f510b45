#include "machine/hardware/capture.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include <fmt/core.h>
#include <zip.h>

#include <ortwise/error.hpp>

#include "machine/hardware/cgroups.hpp"
#include "machine/hardware/cpu.hpp"
#include "machine/hardware/devices.hpp"
#include "machine/hardware/surroundings.hpp"
#include "machine/hardware/sysfs.hpp"
#include "support/base/text.hpp"
#include "support/os/system.hpp"

namespace ortwise::hardware {
namespace {

// Replaces serial numbers with counted stand-ins, so that a variable still finds its card.
class Redactor {
 public:
  std::string file(const std::string& text) {
    std::string kept;
    for (const std::string& line : split(text, '\n')) {
      if (const std::string uuid = field(line, "GPU UUID"); !uuid.empty()) {
        kept += fmt::format("GPU UUID: GPU-{:016x}\n", number_for(uuid));
      } else if (const auto id = parse_unsigned(field(line, "unique_id", ' '))) {
        kept += fmt::format("unique_id {}\n", number_for(fmt::format("GPU-{:016x}", *id)));
      } else if (!line.starts_with("hive_id") && !lower(line).starts_with("serial")) {
        kept += line + '\n';
      }
    }
    return kept;
  }

  [[nodiscard]] std::string variables(std::string text) const {
    constexpr std::size_t prefix = 4;
    for (std::size_t at = 0; at < text.size(); ++at) {
      const std::string start = lower(text.substr(at, prefix));
      if (start != "gpu-" && start != "mig-") continue;
      if (text.substr(at + prefix, prefix) == "GPU-") continue;
      const std::size_t size = text.find_first_of(",/\n", at) - at;
      const auto begins = [item = lower(text.substr(at, size))](const std::string& uuid) {
        return uuid.starts_with(item);
      };
      const auto found = std::ranges::find_if(uuids_, begins) - uuids_.begin();
      const auto number = std::ranges::count_if(uuids_, begins) == 1 ? found + 1 : 0;
      text.replace(at + prefix, size - prefix, fmt::format("{:016x}", number));
    }
    return text;
  }

 private:
  std::ptrdiff_t number_for(const std::string& uuid) {
    if (std::ranges::count(uuids_, lower(uuid)) == 0) uuids_.push_back(lower(uuid));
    return std::ranges::find(uuids_, lower(uuid)) - uuids_.begin() + 1;
  }

  std::vector<std::string> uuids_;
};

// The names of cgroups and mounts hold those of hosts, users and jobs. So only the limits are
// kept, as those of one nameless group, and the affinity mask as its CPU set.
void add_limits(const Root& root, Root::Files& files) {
  const CgroupLimits limits = cgroup_limits(root);
  files["proc/self/cgroup"] = "0::/\n";
  files["proc/self/mountinfo"] = "1 1 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
  if (limits.quota) {
    files["sys/fs/cgroup/cpu.max"] = fmt::format("{} 1000000\n", std::llround(*limits.quota * 1e6));
  }
  if (limits.memory_bytes) {
    files["sys/fs/cgroup/memory.max"] = fmt::format("{}\n", *limits.memory_bytes);
  }
  std::vector<std::string> cpus;
  for (const int cpu : root.is_live() ? os::allowed_cpus() : limits.cpus) {
    cpus.push_back(std::to_string(cpu));
  }
  files["sys/fs/cgroup/cpuset.cpus.effective"] = join(cpus, ",") + '\n';
}

bool may_be_kept(const std::string& path) {
  constexpr std::array folders{"dev/", "etc/", "proc/", "sys/", "usr/"};
  return std::ranges::any_of(folders, [&](const char* top) { return path.starts_with(top); }) &&
         !contains(path, "..");
}

}  // namespace

Root::Files capture(Root root) {
  Root::Files read;
  // The cgroups are read first, and thrown away with everything else that they touch.
  root.record(&read);
  static_cast<void>(cgroup_limits(root));
  const Root::Files private_files = read;
  static_cast<void>(recorded_host(root));
  // The live mask may leave out the first CPU of a core, which is the only one read above.
  if (root.is_live()) static_cast<void>(cpu_budget(root, os::allowed_cpus()));
  root.record(nullptr);

  Redactor redactor;
  Root::Files files;
  for (const auto& [path, text] : read) {
    if (private_files.contains(path) || !may_be_kept(path)) continue;
    // What was read as a link and also looked into becomes a folder.
    const auto next = read.lower_bound(path + '/');
    if (next != read.end() && next->first.starts_with(path + '/')) continue;
    files[path] = redactor.file(text);
  }
  files[Root::variables_file] = redactor.variables(visibility_in(root));
  if (root.is_live()) files["proc/sys/kernel/arch"] = std::string(os::architecture()) + '\n';
  add_limits(root, files);
  // For the doctor. Only the facts are kept, as these files also name hosts and images.
  if (in_container(root)) files[container_marks.front()] = "";
  if (const std::string release = nvidia_module_release(root); !release.empty()) {
    files["sys/module/nvidia/version"] = release + '\n';
  }
  return files;
}

void write_capture(const os::Path& file, const Root::Files& files) {
  const auto fail = [&](const char* cause) {
    throw Error(ErrorCode::io, "cannot write " + file.string(), lower(cause),
                "name a file in a folder that you can write to");
  };
  // libzip writes beside the file and renames, so a failure leaves nothing.
  int code = 0;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open(file.string().c_str(), ZIP_CREATE | ZIP_TRUNCATE, &code), zip_discard);
  if (!archive) fail("it cannot be opened as a file");
  for (const auto& [path, text] : files) {
    zip_source_t* source = zip_source_buffer(archive.get(), text.data(), text.size(), 0);
    if (source != nullptr && zip_file_add(archive.get(), path.c_str(), source, 0) >= 0) continue;
    zip_source_free(source);
    fail(zip_strerror(archive.get()));
  }
  if (zip_close(archive.get()) != 0) fail(zip_strerror(archive.get()));
  std::ignore = archive.release();
}

}  // namespace ortwise::hardware
