#include "targets.hpp"

#include <fstream>
#include <map>
#include <stdexcept>

#include <ortwise/error.hpp>
#include <ortwise/log.hpp>

namespace ortwise::fuzz {

Target target_named(std::string_view name) {
  const std::map<std::string_view, Target> targets{
      {"onnx", onnx},     {"tensor", tensor}, {"npy", npy},   {"npz", npz},
      {"config", config}, {"plan", plan},     {"host", host}, {"protocol", protocol},
      {"sysfs", sysfs},   {"binary", binary}};
  expect(targets.contains(name), "the target exists");
  set_log_level(LogLevel::off);
  return targets.at(name);
}

bool accepts(Target target, std::string_view bytes) {
  try {
    target(bytes);
    return true;
  } catch (const Error& error) {
    expect(!error.cause().empty() && !error.remedy().empty(), "an error has a cause and a remedy");
    return false;
  }
}

void expect(bool holds, const char* property) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + property);
}

const os::Path& scratch() {
  static const struct Folder {
    Folder() { create_directory(path); }
    ~Folder() {
      std::error_code ignored;
      remove_all(path, ignored);
    }
    os::Path path = os::temporary_name(canonical(std::filesystem::temp_directory_path()) / "fuzz");
  } folder;
  return folder.path;
}

os::Path put(const os::Path& file, std::string_view bytes) {
  // Some file systems write a truncated file to the disk at once.
  std::error_code ignored;
  remove(file, ignored);
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

}  // namespace ortwise::fuzz
