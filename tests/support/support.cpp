#include "support/support.hpp"

#include <chrono>
#include <fstream>
#include <stdexcept>
#include <thread>

#include <gtest/gtest.h>

#include "support/os/files.hpp"
#include "support/os/library.hpp"
#include "support/os/system.hpp"

namespace ortwise::test {
namespace {

Path current_scratch;

Path in_deps(const Path& name) {
  const bool per_platform = on_windows() && *name.begin() == "runtimes";
  return (Path(ORTWISE_SOURCE_DIR) / (per_platform ? ".deps/windows" : ".deps") / name)
      .make_preferred();
}

class Isolation : public testing::EmptyTestEventListener {
 public:
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    saved_ = environment();
    for (const std::string& entry : saved_) {
      if (entry.starts_with("ORTWISE_") || entry.starts_with("ORT_DYLIB_PATH=")) unset(entry);
    }
    current_scratch = os::temporary_name(std::filesystem::temp_directory_path() / "test");
    // So that every test shows a path that passes through the code page.
    if (on_windows()) current_scratch += " é日本";
    os::make_private_folders(current_scratch);
    os::set_variable("ORT_DISABLE_TELEMETRY", "1");
    os::set_variable("ORTWISE_CACHE_DIR", current_scratch / "cache");
    os::set_variable("ORTWISE_RUNTIME_PATH", in_deps("runtimes/cpu"));
  }

  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    // Windows does not delete a library that is loaded.
    std::error_code error;
    std::filesystem::remove_all(current_scratch, error);
    if (error && !on_windows()) throw std::system_error(error, current_scratch.string());
    for (const std::string& entry : environment()) unset(entry);
    for (const std::string& entry : saved_) {
      os::set_variable(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
    }
  }

 private:
  static void unset(const std::string& entry) { unset_variable(entry.substr(0, entry.find('='))); }

  std::vector<std::string> saved_;
};

}  // namespace

Path scratch() { return current_scratch; }

Path write_file(const Path& name, std::string_view bytes) {
  Path file = (scratch() / name).make_preferred();
  create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

Path fetched(const Path& name) {
  Path path = in_deps(name);
  if (!exists(path)) throw std::runtime_error(path.string() + " is missing; run make dev-all");
  return path;
}

Path real_runtime(const std::string& name) {
  const Path folder = fetched("runtimes/" + name + "/onnxruntime/capi");
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string file = entry.path().filename().string();
    if (file.starts_with(os::library_file_name("onnxruntime"))) return canonical(entry);
  }
  throw std::runtime_error("there is no runtime in " + folder.string());
}

bool comes_true(const std::function<bool()>& condition) {
  using Clock = std::chrono::steady_clock;
  const auto limit = Clock::now() + std::chrono::minutes(1);
  while (!condition() && Clock::now() < limit) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return condition();
}

Error error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_FALSE(error.cause().empty()) << error.what();
    EXPECT_FALSE(error.remedy().empty()) << error.what();
    return error;
  }
  throw std::logic_error("an Error was expected, and none was thrown");
}

CapturedLog::CapturedLog(LogLevel level) {
  set_log_level(level);
  set_log_sink([this](LogLevel, std::string_view line) { lines.emplace_back(line); });
}

CapturedLog::~CapturedLog() {
  set_log_sink({});
  set_log_level(LogLevel::warning);
}

}  // namespace ortwise::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // Property tests give the same result on every run, unless the caller asks otherwise.
  if (!ortwise::os::variable("RC_PARAMS")) ortwise::os::set_variable("RC_PARAMS", "seed=1");
  testing::UnitTest::GetInstance()->listeners().Append(new ortwise::test::Isolation);
  return RUN_ALL_TESTS();
}
