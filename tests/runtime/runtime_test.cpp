// What only an application can reach. tests/cli/test_runtimes.py has the rest of the search.

#include <latch>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ortwise/runtime.hpp>

#include "fake_ort/fake.hpp"
#include "machine/runtime/binary.hpp"
#include "machine/runtime/ort_log.hpp"
#include "machine/runtime/places.hpp"
#include "machine/runtime/runtime.hpp"
#include "support/os/system.hpp"
#include "support/support.hpp"

namespace ortwise::runtime {
namespace {

namespace fs = std::filesystem;
using test::error_of;
using test::FakeRuntime;
using test::real_runtime;
using test::scratch;
using testing::ElementsAre;
using testing::HasSubstr;

// Lifts the tests' own restriction, so that the standard places are searched.
void search_everywhere() { test::unset_variable("ORTWISE_RUNTIME_PATH"); }

// Making a link needs a privilege on Windows.
os::Path link_runtime(const os::Path& folder, const std::string& name) {
  os::make_private_folders(scratch() / folder);
  const os::Path link = scratch() / folder / os::library_file_name("onnxruntime");
  fs::copy(real_runtime(name), link,
           test::on_windows() ? fs::copy_options::none : fs::copy_options::create_symlinks);
  return canonical(link);
}

class WorkingDirectory {
 public:
  explicit WorkingDirectory(const os::Path& folder) {
    os::make_private_folders(folder);
    fs::current_path(folder);
  }
  WorkingDirectory(const WorkingDirectory&) = delete;
  WorkingDirectory& operator=(const WorkingDirectory&) = delete;
  ~WorkingDirectory() {
    std::error_code ignored;
    fs::current_path(before_, ignored);
  }

 private:
  os::Path before_ = fs::current_path();
};

TEST(Search, AssetFoldersAreTakenInOrder) {
  search_everywhere();
  const os::Path first = link_runtime("first", "oldest");
  link_runtime("second", "cpu");
  const RuntimeInfo found = load_runtime(
      {.asset_folders = {scratch() / "absent", scratch() / "first", scratch() / "second"}});
  EXPECT_EQ(found.path, first);
  EXPECT_EQ(found.found_by, "asset folder");
}

TEST(Search, AnAssetFolderHasASubfolderForEachPlatform) {
  search_everywhere();
  const std::string ours(os::platform() == "darwin" ? "macos" : os::platform());
  for (const char* name : {"linux", "macos", "windows"}) {
    link_runtime(os::Path("assets") / name, name == ours ? "oldest" : "cpu");
  }
  EXPECT_EQ(load_runtime({.asset_folders = {scratch() / "assets"}}).version, "1.19.2");
}

TEST(Search, TheVariablesComeBeforeAssetFolders) {
  link_runtime("assets", "oldest");
  const RuntimeSearch search{.asset_folders = {scratch() / "assets"}};
  EXPECT_EQ(load_runtime(search).found_by, "ORTWISE_RUNTIME_PATH");
  search_everywhere();
  os::set_variable("ORT_DYLIB_PATH", real_runtime("cpu"));
  EXPECT_EQ(load_runtime(search).found_by, "ORT_DYLIB_PATH");
}

TEST(Search, TheWorkingDirectoryAndItsParentNeedAnOptIn) {
  search_everywhere();
  const WorkingDirectory inside(scratch() / "project/run");
  const auto nearby = [](const RuntimeSearch& search) {
    std::vector<os::Path> folders;
    for (const Place& place : places(search)) {
      const os::Path relative = place.path.lexically_relative(canonical(scratch()));
      if (!relative.empty() && *relative.begin() != "..") folders.push_back(relative);
    }
    return folders;
  };
  EXPECT_THAT(nearby({}), testing::IsEmpty());
  EXPECT_THAT(nearby({.working_directory = true}),
              ElementsAre("project/run/libs/onnxruntime", "project/libs/onnxruntime"));
}

TEST(Loading, ManyThreadsLoadOneLibraryOnceAndLogItOnce) {
  const FakeRuntime fake;
  const test::CapturedLog log(LogLevel::info);
  // Another name for the same file.
  const os::Path alias =
      test::on_windows() ? fake.folder() / "ONNXRUNTIME.DLL" : scratch() / "alias.so";
  if (!test::on_windows()) fs::create_symlink(fake.path(), alias);
  std::vector<OrtEnv*> environments(8);
  std::latch start(std::ssize(environments));
  {
    std::vector<std::jthread> threads;
    threads.reserve(environments.size());
    for (std::size_t i = 0; i < environments.size(); ++i) {
      threads.emplace_back([&, i] {
        const os::Path name = i % 2 == 0 ? fake.folder() : alias;
        start.arrive_and_wait();
        environments[i] = Runtime::load(load_runtime({.path = name}).path).env();
      });
    }
  }
  EXPECT_THAT(environments, testing::Each(Runtime::load(fake.path()).env()));
  EXPECT_EQ(fake.calls("GetApi").size(), 1);
  EXPECT_EQ(fake.calls("DisableTelemetryEvents").size(), 1);
  EXPECT_THAT(log.lines, testing::Contains(HasSubstr(fake.path().string())).Times(1));
}

TEST(Loading, AFailedAttemptCanBeRepeated) {
  const os::Path file = scratch() / os::library_file_name("onnxruntime");
  EXPECT_EQ(error_of([&] { load_runtime({.path = file}); }).code(), ErrorCode::no_runtime);
  test::write_file(file, "half a download");
  EXPECT_EQ(error_of([&] { Runtime::load(file); }).code(), ErrorCode::no_runtime);
  test::write_file(file, os::MappedFile(real_runtime("oldest")).text());
  EXPECT_EQ(load_runtime({.path = file}).version, "1.19.2");
}

TEST(Loading, TheApiVersionIsTheLesserOfTheLibrarysAndTheHeaders) {
  EXPECT_EQ(Runtime::load(real_runtime("oldest")).api_version(), oldest_api);
  const FakeRuntime future(R"({"version": "1.99.0"})");
  EXPECT_EQ(Runtime::load(future.path()).api_version(), ORT_API_VERSION);
}

TEST(Loading, APluginNeedsANewerRelease) {
  Runtime& oldest = Runtime::load(real_runtime("oldest"));
  EXPECT_THAT([&] { static_cast<void>(oldest.plugin_devices("any.so")); },
              testing::ThrowsMessage<Failure>(HasSubstr("this is 1.19.2")));
}

TEST(Binary, ExportsAreReadWithoutLoading) {
  const os::MappedFile image(real_runtime("cpu"));
  EXPECT_EQ(exports(image.text(), "OrtGetApiBase"), true);
  EXPECT_EQ(exports(image.text(), "OrtGetApi"), false);
  EXPECT_EQ(exports(image.text(), "malloc"), false) << "it only imports that";
  EXPECT_EQ(unloadable(image.text()), std::nullopt);
  for (std::size_t size = 0; size < 4096; ++size) {
    const std::string start(image.text().substr(0, size));
    EXPECT_NE(unloadable(start), std::nullopt) << size;
    EXPECT_NE(exports(start, "OrtGetApiBase"), true) << size;
  }
}

TEST(OrtLog, MessagesLoseTheirSourceLocations) {
  EXPECT_EQ(plain_message("/src/core/a.cc:12 void f(int (*)(int)) const [with T = int] "
                          "[ONNXRuntimeError] : 1 : FAIL : it broke\n"),
            "it broke");
  EXPECT_EQ(plain_message("failed: gather.h:31 Compute index 7\nis too large"),
            "failed: index 7 is too large");
  EXPECT_EQ(plain_message("input x:0 of model.onnx"), "input x:0 of model.onnx");
  EXPECT_EQ(plain_message("the input 'a.conv:0' is missing"), "the input 'a.conv:0' is missing");
  EXPECT_EQ(plain_message("node /encoder/block.conv:0 is wrong"),
            "node /encoder/block.conv:0 is wrong");
  EXPECT_EQ(plain_message("/src/a.cc:12"), "");
}

TEST(OrtLog, ErrorsGoToTheInnermostCaptureAndToTheSink) {
  const test::CapturedLog log(LogLevel::info);
  const auto say = [](OrtLoggingLevel level, const char* text) {
    forward_log(nullptr, level, "", "", "", text);
  };
  ErrorCapture outer;
  {
    const ErrorCapture inner;
    say(ORT_LOGGING_LEVEL_ERROR, "first");
    say(ORT_LOGGING_LEVEL_WARNING, "advice");
    say(ORT_LOGGING_LEVEL_INFO, "chatter");
    EXPECT_THAT(inner.errors, ElementsAre("first"));
  }
  say(ORT_LOGGING_LEVEL_ERROR, "second");
  EXPECT_THAT(outer.errors, ElementsAre("second"));
  EXPECT_THAT(log.lines,
              ElementsAre("onnxruntime: first", "onnxruntime: advice", "onnxruntime: second"));
}

}  // namespace
}  // namespace ortwise::runtime
