#include <gmock/gmock.h>

#include "machine/diagnose/image.hpp"
#include "machine/diagnose/loader.hpp"
#include "support/os/library.hpp"
#include "support/support.hpp"

namespace ortwise::diagnose {
namespace {

using testing::Contains;
using testing::IsSubsetOf;

TEST(Elf, ARealRuntimeIsRead) {
  const Image image = read_elf(os::MappedFile(test::real_runtime("cpu")).text()).value();
  EXPECT_EQ(image.soname, "libonnxruntime.so.1");
  EXPECT_EQ(image.runpath, "$ORIGIN");
  EXPECT_EQ(image.rpath, std::nullopt);
  EXPECT_THAT(image.needed, Contains("libstdc++.so.6"));
  EXPECT_THAT(image.needed_versions.at("libstdc++.so.6"), Contains("CXXABI_1.3"));
  EXPECT_THAT(image.defined_versions, Contains(testing::StartsWith("VERS_1.")));
  EXPECT_FALSE(image.executable_stack);
}

TEST(Elf, DamageNeitherThrowsNorRunsAway) {
  const std::string whole =
      os::read_file(test::real_runtime("gpu").parent_path() / "libonnxruntime_providers_shared.so");
  const auto needed = read_elf(whole)->needed;
  for (std::size_t at = 0; at < whole.size(); at += 3) {
    EXPECT_THAT(read_elf(whole.substr(0, at)).value_or(Image()).needed, IsSubsetOf(needed));
    std::string damaged = whole;
    damaged[at] = '\xFF';
    EXPECT_LE(read_elf(damaged).value_or(Image()).needed.size(), most_entries);
  }
}

TEST(Loader, FindsTheFilesThatTheSystemsLoaderTakes) {
  // The other libraries of this wheel are found by its RPATH, and the rest through the cache.
  const os::Path root = test::real_runtime("openvino").parent_path() / "libopenvino_c.so";
  Loader loader = Loader::of_this_process();
  loader.loaded.clear();
  loader.system.clear();
  const auto dependencies = resolve(root, loader);
  ASSERT_GT(dependencies.size(), 5U);

  const os::Library opened(root);
  std::vector<os::Path> loaded = os::loaded_libraries();
  for (os::Path& file : loaded) file = canonical(file);
  for (const Dependency& dependency : dependencies) {
    ASSERT_FALSE(dependency.file.empty()) << dependency.name;
    EXPECT_THAT(loaded, Contains(canonical(dependency.file)));
    EXPECT_THAT(dependency.lacking, testing::IsEmpty());
  }
}

}  // namespace
}  // namespace ortwise::diagnose
