// What each platform's implementation must do alike.

#include <future>
#include <thread>

#include <gmock/gmock.h>

#include "support/os/cores.hpp"
#include "support/os/file_state.hpp"
#include "support/os/library.hpp"
#include "support/os/paths.hpp"
#include "support/os/system.hpp"
#include "support/support.hpp"

namespace ortwise::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

void replace(const Path& file, std::string_view text) {
  os::AtomicFile output(file);
  output.write(text);
  output.commit(/*durable=*/false);
}

TEST(Platform, NamesAndBytesComeBackAsTheyWereWritten) {
  const std::string name = "naïve 模型 🙂.bin";
  const std::string bytes("\r\n\n\x1A\0end", 8);
  replace(scratch() / name, bytes);
  EXPECT_THAT(os::list_folder(scratch()), ElementsAre(name));
  EXPECT_EQ(os::read_file(scratch() / name), bytes);
  EXPECT_EQ(os::MappedFile(scratch() / name).text(), bytes);
  EXPECT_EQ(os::stamp(scratch() / name).value_or(os::FileStamp{}).size, bytes.size());
}

TEST(Platform, AFileIsReplacedWholeOrNotAtAll) {
  const Path file = write_file("file", "old");
  os::AtomicFile(file).write("abandoned");
  EXPECT_EQ(os::read_file(file), "old");
  const auto before = os::stamp(file).value_or(os::FileStamp{});
  std::this_thread::sleep_for(50ms);
  replace(file, "new");
  EXPECT_EQ(os::read_file(file), "new");
  EXPECT_NE(os::stamp(file).value_or(before).text, before.text);
  EXPECT_THAT(os::list_folder(scratch()), ElementsAre("file"));
}

TEST(Platform, AFileIsReplacedWhileItIsRead) {
  const Path file = write_file("file", "old");
  std::promise<void> reading;
  auto text = std::async(std::launch::async, [&] {
    std::string seen;
    os::read_chunks(file, [&](std::span<const std::byte> chunk) {
      reading.set_value();
      std::this_thread::sleep_for(100ms);
      seen.append(reinterpret_cast<const char*>(chunk.data()), chunk.size());
    });
    return seen;
  });
  reading.get_future().wait();
  replace(file, "longer and new");
  EXPECT_EQ(text.get(), "old");
  EXPECT_EQ(os::read_file(file), "longer and new");
}

TEST(Platform, AHeldFileOutlivesItsName) {
  const std::string bytes = std::string(200'000, 'a') + "end";
  const os::HeldFile held(write_file("file", bytes), os::HeldFile::Watched::yes);
  rename(scratch() / "file", scratch() / "moved");
  EXPECT_EQ(held.state().value().size, bytes.size());
  std::string seen;
  held.read_chunks([&](std::span<const std::byte> chunk) {
    seen.append(reinterpret_cast<const char*>(chunk.data()), chunk.size());
  });
  EXPECT_EQ(seen, bytes);
}

TEST(Platform, FailuresOfFilesReadTheSame) {
  const auto cause = [](const Path& file) {
    return error_of([&] { const os::MappedFile mapped(file); }).cause();
  };
  EXPECT_EQ(cause(scratch() / "absent"), "No such file or directory");
  EXPECT_EQ(cause(scratch()), "Is a directory");
  EXPECT_THAT(error_of([] { replace(scratch() / "no/file", ""); }).remedy(), HasSubstr("folder"));
  error_of([] { replace(on_windows() ? "NUL" : "/dev/null", ""); });
}

TEST(Platform, ALockHasOneHolder) {
  const Path file = scratch() / "lock";
  auto held = os::FileLock::acquire(file, /*wait=*/false);
  ASSERT_TRUE(held);
  EXPECT_FALSE(os::FileLock::acquire(file, /*wait=*/false));
  auto next = std::async(std::launch::async, [&] { return os::FileLock::acquire(file, true); });
  EXPECT_EQ(next.wait_for(50ms), std::future_status::timeout);
  held.reset();
  EXPECT_TRUE(next.get());
}

TEST(Platform, AFolderCanBeTouched) {
  const Path folder = scratch() / "a/b";
  ASSERT_TRUE(os::make_private_folders(folder));
  EXPECT_EQ(os::open_to_others(folder), std::nullopt);
  const auto before = os::stamp(folder).value_or(os::FileStamp{});
  std::this_thread::sleep_for(50ms);
  os::touch(folder);
  EXPECT_NE(os::stamp(folder).value_or(before).text, before.text);
}

TEST(Platform, VariablesAreUtf8AndMayBeEmpty) {
  EXPECT_EQ(os::raw_variable("ORTWISE_TEST"), std::nullopt);
  os::set_variable("ORTWISE_TEST", "");
  EXPECT_EQ(os::raw_variable("ORTWISE_TEST"), "");
  const std::string wide = std::string(1000, 'x') + "é模";
  os::set_variable("ORTWISE_TEST", wide + (on_windows() ? ";" : ":") + scratch().string());
  EXPECT_THAT(os::path_list("ORTWISE_TEST"), ElementsAre(wide, scratch()));
}

TEST(Platform, TheProcessKnowsItsMachine) {
  EXPECT_EQ(os::module_file(), os::executable_file());
  EXPECT_EQ(os::executable_file().stem(), "test_os");
  EXPECT_LE(os::allowed_cores().value_or(1), std::ssize(os::allowed_cpus()));
  EXPECT_GT(os::peak_memory_bytes(), 1U << 20U);
  EXPECT_GT(os::physical_memory_bytes(), os::peak_memory_bytes());
  EXPECT_GT(os::boot_id().size(), 8U);
}

}  // namespace
}  // namespace ortwise::test
