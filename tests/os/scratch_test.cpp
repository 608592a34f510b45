#include <gtest/gtest.h>

#include "support/os/scratch.hpp"

namespace ortwise::os {
namespace {

namespace fs = std::filesystem;

TEST(Scratch, ASweepRemovesOnlyWhatNobodyHolds) {
  const ScratchFolder held;
  const Path left = held.path().string() + "-left";
  fs::create_directories(held.path() / "inner/kept");
#ifndef _WIN32
  const Path link = held.path().string() + "-link";
  fs::create_directory_symlink(held.path() / "inner", link);
#endif
  // Whole, since another test's process may sweep at any moment.
  fs::create_directories(held.path() / "model/weights");
  fs::rename(held.path() / "model", left);
  sweep_scratch();
  EXPECT_FALSE(fs::exists(left));
  EXPECT_TRUE(fs::exists(held.path() / "inner/kept"));
#ifndef _WIN32
  EXPECT_TRUE(fs::remove(link));
#endif
}

TEST(Scratch, GoesWithItsLastCopy) {
  const Path path = ScratchFolder().path();
  EXPECT_FALSE(fs::exists(path));
}

}  // namespace
}  // namespace ortwise::os
